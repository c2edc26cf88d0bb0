"""Finds and loads libgpuevent. Loading it starts no driver."""

import os
from contextlib import suppress
from ctypes import CDLL, c_uint32, c_void_p, cast
from importlib.util import find_spec
from pathlib import Path

from . import _abi

_SONAME = f"libgpuevent.so.{_abi.VERSION_MAJOR}"
_CURE = f"install the gpuevent wheel or the library, or set GPUEVENT_LIBRARY to a {_SONAME}"


def _open() -> CDLL:
    if named := os.environ.get("GPUEVENT_LIBRARY"):
        return CDLL(named)
    # Two copies would refuse each other's handles, so share one that is there already.
    with suppress(OSError):
        return CDLL(_SONAME, mode=os.RTLD_NOLOAD)
    bundled = Path(__file__).with_name(_SONAME)
    return CDLL(str(bundled) if bundled.exists() else _SONAME)


def _check_version(library: CDLL) -> None:
    library.evt_version.restype = c_uint32
    version = library.evt_version()
    major, minor = version >> 16, version >> 8 & 0xFF
    wanted = (_abi.VERSION_MAJOR, _abi.VERSION_MINOR)
    if major != wanted[0] or minor < wanted[1]:
        age = "old" if (major, minor) < wanted else "new"
        raise ImportError(
            f"{library._name} is too {age}: it is version {major}.{minor}, and this package "
            f"needs {wanted[0]}.{wanted[1]} or a later {wanted[0]}.x; {_CURE}"
        )


def _load() -> CDLL:
    try:
        library = _open()
        _check_version(library)
        for name, declared in _abi.FUNCTIONS.items():
            function = getattr(library, name)
            function.restype, function.argtypes = declared.result, declared.arguments
    except (OSError, AttributeError) as error:
        raise ImportError(f"cannot load libgpuevent: {error}; {_CURE}") from None
    return library


if find_spec(f"{__package__}._native") is None:
    raise ImportError(
        "gpuevent's compiled module is not built for this Python; install the package with pip, "
        "or in a checkout run src/bindings/python/build_module.py"
    )

# Every call through `lib` releases the GIL.
lib = _load()


def address_of(name: str) -> int:
    """For the compiled module, which calls the same copy of the library."""
    return cast(getattr(lib, name), c_void_p).value or 0


def default_backend() -> str:
    return os.environ.get("GPUEVENT_BACKEND", "").lower() or "cuda"
