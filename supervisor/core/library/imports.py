"""Finds the package behind a failed import."""

import re
import sys
from collections.abc import Collection, Iterator, Mapping

from supervisor.core.library.packages import Ecosystem, Package, canonical
from supervisor.core.patterns import pattern


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


MISSING_IMPORTS: Mapping[Ecosystem, re.Pattern[str]] = {
    # ModuleNotFoundError: No module named 'yaml'
    Ecosystem.PYTHON: pattern(r"Error: No module named '?([\w.]{1,100})"),
    # Cannot find module 'lodash/fp'; Can't resolve 'axios'; Failed to resolve import "vue"
    Ecosystem.NODE: pattern(
        r"""(?:Cannot find (?:module|package)|Can't resolve|to resolve import) """
        r"""['"]((?:@[\w.-]{1,100}/)?\w[\w.-]{0,100})['"/]"""
    ),
    # no required module provides package github.com/google/uuid; to add it:
    Ecosystem.GO: pattern(r"no required module provides package ([\w./~-]{1,200})"),
    # use of undeclared crate or module `rand`
    Ecosystem.RUST: pattern(r"(?:find crate for|undeclared crate or module|module or unlinked crate) `(\w{1,100})`"),
    # cannot load such file -- nokogiri (LoadError)
    Ecosystem.RUBY: pattern(r"cannot load such file -- (\w[\w-]{0,100})"),
}
STANDARD_MODULES: Mapping[Ecosystem, Collection[str]] = {
    # The project's Python may be older or newer than ours.
    Ecosystem.PYTHON: {*sys.stdlib_module_names, "distutils", "imp", "cgi", "asyncore", "annotationlib", "compression"},
    Ecosystem.NODE: _words("""
        assert async_hooks buffer child_process cluster console crypto dgram dns events fs http http2 https
        module net os path perf_hooks process querystring readline stream string_decoder timers tls tty url util
        v8 vm worker_threads zlib
    """),
    Ecosystem.GO: (),
    Ecosystem.RUST: ("std", "core", "alloc", "test", "proc_macro", "crate"),
    Ecosystem.RUBY: _words("""
        json yaml psych openssl zlib net set date time uri erb fileutils digest socket bundler
    """),
}
PYTHON_PACKAGES: Mapping[str, str] = {
    "Bio": "biopython",
    "Crypto": "pycryptodome",
    "MySQLdb": "mysqlclient",
    "OpenGL": "PyOpenGL",
    "OpenSSL": "pyOpenSSL",
    "PIL": "Pillow",
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "bson": "pymongo",
    "cv2": "opencv-python",
    "dateutil": "python-dateutil",
    "discord": "discord.py",
    "dns": "dnspython",
    "docx": "python-docx",
    "dotenv": "python-dotenv",
    "faiss": "faiss-cpu",
    "fitz": "PyMuPDF",
    "gi": "PyGObject",
    "git": "GitPython",
    "github": "PyGithub",
    "googleapiclient": "google-api-python-client",
    "grpc": "grpcio",
    "jose": "python-jose",
    "jwt": "PyJWT",
    "kafka": "kafka-python",
    "ldap": "python-ldap",
    "magic": "python-magic",
    "mpl_toolkits": "matplotlib",
    "multipart": "python-multipart",
    "nacl": "PyNaCl",
    "pkg_resources": "setuptools",
    "pptx": "python-pptx",
    "rest_framework": "djangorestframework",
    "serial": "pyserial",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "slugify": "python-slugify",
    "socketio": "python-socketio",
    "telegram": "python-telegram-bot",
    "usb": "pyusb",
    "websocket": "websocket-client",
    "wx": "wxPython",
    "yaml": "PyYAML",
    "zmq": "pyzmq",
}
RUBY_PACKAGES: Mapping[str, str] = {"active_support": "activesupport", "active_record": "activerecord"}


def missing_imports(output: str) -> Iterator[tuple[str, Package]]:
    """Each module that could not be imported, with the package that usually provides it."""
    for ecosystem, missing in MISSING_IMPORTS.items():
        for module in dict.fromkeys(missing.findall(output)):
            # With "a.b" missing, Python did find "a".
            is_submodule = ecosystem is Ecosystem.PYTHON and "." in module
            if not is_submodule and not module.startswith("_") and module not in STANDARD_MODULES[ecosystem]:
                yield module, package_for(ecosystem, module)


def package_for(ecosystem: Ecosystem, module: str) -> Package:
    known = {Ecosystem.PYTHON: PYTHON_PACKAGES, Ecosystem.RUBY: RUBY_PACKAGES}.get(ecosystem, {})
    return Package(ecosystem, known.get(module, module))


def may_provide(package: Package, module: str) -> bool:
    """Whether a package's name suggests the module, as "psycopg2-binary" does "psycopg2"."""
    if package.ecosystem not in (Ecosystem.PYTHON, Ecosystem.RUBY):
        return package.name == f"@types/{module}"
    name = canonical(Ecosystem.PYTHON, package.name)
    stems = {canonical(Ecosystem.PYTHON, each) for each in (module, package_for(package.ecosystem, module).name)}
    spellings = {spelling for stem in stems for spelling in (stem, f"py{stem}", f"{stem}py", f"python-{stem}")}
    return name.replace("-", "") in spellings or any(f"{name}-".startswith(f"{each}-") for each in spellings)
