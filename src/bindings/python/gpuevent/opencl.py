"""Whether OpenCL is there, the process-wide switch, and finish."""

from . import _blocking
from ._errors import check as _check
from ._library import lib as _lib

__all__ = ["finish", "have_amd_blas", "have_amd_fft", "have_opencl", "set_use_opencl", "use_opencl"]


def have_opencl() -> bool:
    """Whether a platform exists."""
    return bool(_lib.evt_have_opencl())


def use_opencl() -> bool:
    """Whether a device is usable and the switch is on."""
    return bool(_lib.evt_use_opencl())


def set_use_opencl(on: bool) -> None:
    """While it is off, no OpenCL context opens. Existing objects work on."""
    _check(_lib.evt_set_use_opencl(bool(on)))


def have_amd_blas() -> bool:
    """Whether clBLAS loads and sets up."""
    return bool(_lib.evt_have_amd_blas())


def have_amd_fft() -> bool:
    """Whether clFFT loads and gives its version."""
    return bool(_lib.evt_have_amd_fft())


def finish() -> None:
    """Blocks until every live queue that gpuevent made or wrapped is drained."""
    _blocking.call_aside(_lib.evt_opencl_finish)
