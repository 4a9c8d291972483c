"""Loads the library that pyghostty ships.

Importing pyghostty parses its C declarations, which takes a fifth of a second on every launch. So they are
compiled once and kept beside our bytecode.
"""

import contextlib
import importlib.util
import io
import marshal
import runpy
import sys
import zlib
from pathlib import Path
from typing import Any

import _cffi_backend

from supervisor.files import replace_file

# cffi cannot pass a union by value; these structs have the layout of GhosttyPoint and GhosttyTerminalScrollViewport.
_EXTRA_DECLARATIONS = """
typedef struct { int tag; int gap; uint16_t x; uint32_t y; uint64_t rest; } FlatPoint;
typedef struct { int tag; int64_t amount; uint64_t rest; } FlatScroll;
"""


class EmulatorError(RuntimeError):
    pass


def _load() -> tuple[Any, Any]:
    spec = importlib.util.find_spec("pyghostty")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("No module named 'pyghostty'", name="pyghostty")
    package = Path(spec.origin).parent
    namespace: dict[str, Any] = {}
    exec(_compiled_declarations(package / "_cdef.py"), namespace)
    suffix = "dylib" if sys.platform == "darwin" else "so"
    return namespace["ffi"], namespace["ffi"].dlopen(str(package / "_lib" / f"libghostty-vt.{suffix}"))


def _compiled_declarations(source: Path) -> Any:
    checksum = zlib.crc32(source.read_bytes() + (_EXTRA_DECLARATIONS + _cffi_backend.__version__).encode())
    cache = Path(importlib.util.cache_from_source(__file__)).with_suffix(f".{checksum:x}.ffi")
    with contextlib.suppress(OSError, ValueError, EOFError, TypeError):
        return marshal.loads(cache.read_bytes())
    code = compile(_generate(source), "<ghostty declarations>", "exec")
    with contextlib.suppress(OSError):
        cache.parent.mkdir(exist_ok=True)
        replace_file(cache, marshal.dumps(code), 0o644)
    return code


def _generate(source: Path) -> str:
    from cffi import FFI
    from cffi.recompiler import make_py_source

    builder, module = FFI(), io.StringIO()
    builder.cdef(runpy.run_path(str(source))["CDEF"] + _EXTRA_DECLARATIONS)
    make_py_source(builder, "ghostty_declarations", module)
    return module.getvalue()


ffi, lib = _load()


def check(result: int) -> None:
    if result:
        raise EmulatorError(f"the terminal emulator failed with code {result}")


def sized(name: str) -> Any:
    """A new struct of the kind that states its own size, as do the structs within it."""
    struct = ffi.new(f"{name}*")
    _fill_sizes(struct)
    return struct


def _fill_sizes(struct: Any) -> None:
    layout = ffi.typeof(struct).item
    for name, field in layout.fields:
        if name == "size":
            struct.size = ffi.sizeof(layout)
        elif field.type.kind == "struct":
            _fill_sizes(ffi.addressof(struct[0], name))


def owned(name: str, create: Any, free: Any, *arguments: Any) -> Any:
    """A new handle that is freed with its last reference."""
    out = ffi.new(f"{name}*")
    check(create(ffi.NULL, out, *arguments))
    return ffi.gc(out[0], free)


def filled(function: Any, *arguments: Any) -> bytes:
    """Calls a function whose last arguments are a buffer, its size, and the size that it needs."""
    needed = ffi.new("size_t*", 256)
    for _ in range(2):
        buffer = ffi.new("uint8_t[]", needed[0])
        if not function(*arguments, buffer, len(buffer), needed):
            return bytes(ffi.buffer(buffer, needed[0]))
    return b""


def taking_flat(name: str, *parameters: str, returns: str = "GhosttyResult") -> Any:
    """The function `name`, declared with flat structs in place of its unions."""
    return ffi.cast(f"{returns}(*)({', '.join(parameters)})", ffi.addressof(lib, name))
