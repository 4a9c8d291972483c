import json
import os
import time

import pytest

from supervisor.core.events import Manifests
from supervisor.workspace.changes.tree import Tree
from supervisor.workspace.manifests import ManifestReader
from tests.support.waiting import wait_until

PYPROJECT = """
[project]
name = "mine"
dependencies = ["a[x]>=1; python_version > '3'", "local @ file:///lib"]
optional-dependencies.docs = ["b"]
[dependency-groups]
dev = ["c", {include-group = "other"}]
[tool.poetry.dependencies]
python = "^3.11"
d = "1"
near = {path = "../near"}
[tool.poetry.group.test.dependencies]
e = "*"
"""
CARGO = """
[dependencies]
a = "1"
alias = {package = "b", version = "1"}
near = {path = "../near"}
[target.'cfg(unix)'.dev-dependencies]
c = "1"
[workspace.dependencies]
d = "1"
"""
SAMPLES = [
    ("pyproject.toml", PYPROJECT, "a b c d e mine"),
    ("requirements-dev.txt", "# x\na==1 \\\n --hash=sha256:0\n\n-i https://example.test\nb  # y\n-e .\n", "a b"),
    ("requirements/base.in", "a\n", "a"),
    ("Pipfile", "[packages]\na = '*'\n[dev-packages]\nb = '*'\n", "a b"),
    ("setup.cfg", "[options]\ninstall_requires =\n  a>1\n[options.extras_require]\nx = b\n", "a b"),
    ("setup.py", "BASE = ['a']\nsetup(install_requires=BASE, extras_require={'x': ['b>1']})\n", "b a"),
    (
        "web/package.json",
        '{"dependencies": {"@s/a": "~1", "u": "workspace:*"},\n"devDependencies": {"x": "npm:b@1"}}',
        "@s/a b",
    ),
    (
        "go.mod",
        "module x.org/me\nrequire x.org/a v1\nrequire (\n\tx.org/b v1 // indirect\n)\n",
        "x.org/a x.org/me x.org/b",
    ),
    ("Cargo.toml", CARGO, "a b c d"),
    ("Gemfile", "gem 'a', '~> 1'\n# gem 'no'\ngroup :test do\n  gem(\"b\")\nend\n", "a b"),
    ("x.gemspec", "Gem::Specification.new do |s|\n  s.add_dependency 'a'\nend\n", "a"),
    ("deno.jsonc", '// x\n{"imports": {"p": "jsr:@std/path@^1", "a/": "npm:/a@2/", "@/": "./src/",}}', "@std/path a"),
    (
        "composer.json",
        '{"require": {"php": "^8", "ext-json": "*", "a/b": "1"}, "require-dev": {"c/d": "1"}}',
        "a/b c/d",
    ),
    ("src/Web.csproj", '<Project>\n<ItemGroup><PackageReference Include="A.B" /></ItemGroup>\n</Project>', "A.B"),
    ("Directory.Packages.props", '<Project><PackageVersion Include="A" Version="1" /></Project>', "A"),
    (
        "pubspec.yaml",
        "name: me\ndependencies:\n  flutter: {sdk: flutter}\n  a: ^1.0\ndev_dependencies:\n  b:\n",
        "a b me",
    ),
    ("pixi.toml", "[dependencies]\npython = '3.12'\na = '*'\n[feature.test.pypi-dependencies]\nb = '*'\n", "a b"),
    ("api/pyproject.toml", "[tool.pixi.dependencies]\na = '*'\n", "a"),
]


class Watched(ManifestReader):
    """A reader that a tree tells of its files."""

    def __init__(self, root):
        super().__init__(root)
        self.tree = Tree(root, 1000, on_file=self.add)
        self.tree.work(60)
        self.take_baseline(is_launch=True)

    def read(self):
        self.tree.look(wait=True)
        return super().read()


def write(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))


@pytest.mark.parametrize(("encoding", "line_end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
@pytest.mark.parametrize(("name", "text", "expected"), SAMPLES, ids=[sample[0] for sample in SAMPLES])
def test_each_format(tmp_path, name, text, expected, encoding, line_end):
    write(tmp_path / name, text.replace("\n", line_end), encoding)
    reader = Watched(tmp_path)
    assert reader.read().declared == {name: tuple(expected.split())}
    assert reader.problems == ()


def test_utf_16_is_read_where_pip_reads_it_and_is_otherwise_named(tmp_path):
    write(tmp_path / "requirements.txt", "flask\r\nrich==13\r\n", "utf-16")
    write(tmp_path / "package.json", "{}", "utf-16")
    reader = Watched(tmp_path)
    assert reader.read().declared["requirements.txt"] == ("flask", "rich")
    assert "only UTF-8 is read" in reader.problems[0]


def test_it_follows_changes(tmp_path):
    reader = Watched(tmp_path)
    assert reader.read().declared == {}
    write(tmp_path / "requirements.txt", "a")
    assert reader.read().declared == {"requirements.txt": ("a",)}
    write(tmp_path / "requirements.txt", "b")
    assert reader.read().declared == {"requirements.txt": ("b",)}
    write(tmp_path / "requirements.txt", "b  # same")
    assert reader.read() == Manifests({"requirements.txt": ("b",)})


def test_an_old_manifest_that_is_found_late_joins_the_baseline(tmp_path):
    write(tmp_path / "old/requirements.txt", "a")
    wait_until(lambda: time.time_ns() - (tmp_path / "old/requirements.txt").stat().st_ctime_ns > 50e6, str)
    reader = ManifestReader(tmp_path)
    reader.take_baseline(is_launch=True)
    write(tmp_path / "new/requirements.txt", "b")
    for name in ("old", "new"):
        reader.add(str(tmp_path / name / "requirements.txt"))
    assert reader.read().baseline == {"old/requirements.txt": ("a",)}


def test_includes_are_followed_even_in_a_circle(tmp_path):
    write(tmp_path / "requirements.txt", "a\n-r deps/base.list\n-r missing.txt\n-c pins.txt")
    write(tmp_path / "deps/base.list", "b\n--requirement=../requirements.txt")
    write(tmp_path / "pins.txt", "c")
    assert Watched(tmp_path).read().declared == {"requirements.txt": ("a", "b"), "deps/base.list": ("b", "a")}


def test_a_workspace_is_read_up_and_down_but_not_its_dependencies(tmp_path):
    (tmp_path / ".git").mkdir()
    for folder in ("", "apps/web", "apps/web/plugin", "apps/web/node_modules/x"):
        write(tmp_path / folder / "package.json", "{}")
    declared = Watched(tmp_path / "apps/web").read().declared
    assert set(declared) == {"package.json", "plugin/package.json", "../../package.json"}


def test_a_new_package_of_the_workspace_and_indirect_modules_are_not_additions(tmp_path):
    write(tmp_path / "go.mod", "module x.org/me\n")
    reader = Watched(tmp_path)
    reader.read()
    write(tmp_path / "go.mod", "module x.org/me\nrequire x.org/b v1 // indirect\n")
    write(tmp_path / "ui/package.json", json.dumps({"name": "ui"}))
    write(tmp_path / "package.json", json.dumps({"dependencies": {"ui": "*", "a": "1"}}))
    assert reader.read().declared == {"go.mod": ("x.org/me",), "package.json": ("a",), "ui/package.json": ()}


@pytest.mark.parametrize("name", ["composer.json", "pubspec.yaml", "Web.csproj", "pixi.toml"])
def test_a_manifest_that_cannot_be_parsed_is_named(tmp_path, name):
    write(tmp_path / name, "<a: [")
    reader = Watched(tmp_path)
    assert reader.read().declared == {name: ()}
    assert reader.problems[0].startswith(f"{name}: cannot be parsed: ")


def test_local_modules(tmp_path):
    for name in ("src/shop/cart.py", "components/Button.tsx", "docs/guide.md"):
        write(tmp_path / name, "")
    assert Watched(tmp_path).read().local_modules == ("cart", "components", "shop", "src")


def test_a_broken_manifest_is_named_and_keeps_its_last_reading(tmp_path):
    write(tmp_path / "package.json", '{"dependencies": {"a": "1"}}')
    write(tmp_path / "pyproject.toml", "project = 3\ndependency-groups = [1]")
    write(tmp_path / "Cargo.toml", "[" * 5000)
    os.mkfifo(tmp_path / "requirements.txt")
    reader = Watched(tmp_path)
    assert reader.read().declared["package.json"] == ("a",)
    write(tmp_path / "package.json", '{"dependencies": {')
    assert reader.read().declared["package.json"] == ("a",)
    assert [problem.split(":")[0] for problem in reader.problems] == ["Cargo.toml", "package.json", "requirements.txt"]
