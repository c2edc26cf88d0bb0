"""What loading $GPUEVENT_LIBRARY does to a process. Each class needs a process of its own."""

import _ctypes
import ctypes
import os
import re
import shutil
import tempfile
import unittest
from ctypes import byref, c_char_p, c_int32, c_void_p
from pathlib import Path

import header

LIBRARY = os.environ["GPUEVENT_LIBRARY"]
OK, INVALID_HANDLE, UNSUPPORTED = 0, 2, 5
CUDA, OPENCL, HOST = 1, 2, 3


def footprint():
    signals = re.findall(r"Sig(?:Blk|Ign|Cgt):.*", Path("/proc/self/status").read_text())
    return os.listdir("/proc/self/task"), os.listdir("/proc/self/fd"), signals


def driver_was_loaded():
    getenv = ctypes.CDLL(None).getenv
    getenv.restype = c_char_p
    return getenv(b"TRIPWIRE_LOADED") is not None


def make(function, *arguments):
    handle = c_void_p()
    assert function(*arguments, byref(handle)) == OK, function.__name__
    return handle


class Quiet(unittest.TestCase):
    """Both drivers' variables name tripwire.c's library."""

    def test_nothing_starts_until_a_driver_is_asked_for(self):
        before = footprint()
        library = ctypes.CDLL(LIBRARY)
        library.evt_status_name.restype = library.evt_last_error.restype = c_char_p
        major, minor, patch = header.version()
        self.assertEqual(library.evt_version(), major << 16 | minor << 8 | patch)
        self.assertEqual(library.evt_status_name(OK), b"EVT_OK")
        self.assertEqual(library.evt_last_error(), b"")
        self.assertEqual(library.evt_last_driver_error(), 0)
        self.assertEqual(footprint(), before)
        self.assertFalse(driver_was_loaded())

        event = make(library.evt_create, make(library.evt_context_open, HOST, 0), 0)
        self.assertEqual(library.evt_record(event, None), OK)
        self.assertEqual(library.evt_synchronize(event), OK)
        self.assertEqual(library.evt_opencl_finish(), OK)
        self.assertEqual(footprint(), before)
        self.assertFalse(driver_was_loaded())

        library.evt_device_count(CUDA, byref(c_int32()))
        self.assertTrue(driver_was_loaded(), "the tripwire does not work")


class Unloading(unittest.TestCase):
    def test_handles_outlive_the_last_dlclose(self):
        library = ctypes.CDLL(LIBRARY)
        context = make(library.evt_context_open, HOST, 0)
        _ctypes.dlclose(library._handle)
        self.assertEqual(ctypes.CDLL(LIBRARY, os.RTLD_NOLOAD).evt_context_destroy(context), OK)


class TwoCopies(unittest.TestCase):
    @staticmethod
    def one_of_each(library):
        """A handle of each kind, by the name of the function that destroys it."""
        context = make(library.evt_context_open, HOST, 0)
        stream = make(library.evt_stream_create, context, 0, 0)
        return {
            "evt_context_destroy": context,
            "evt_stream_destroy": stream,
            "evt_destroy": make(library.evt_create, context, 0),
            "evt_notifier_destroy": make(library.evt_notifier_create),
            "evt_bench_destroy": make(library.evt_bench_create, stream, None),
            "evt_trace_destroy": make(library.evt_trace_create, None),
        }

    def test_they_refuse_each_others_handles(self):
        # The first is global, so that the second would bind to it if it could.
        first = ctypes.CDLL(LIBRARY, os.RTLD_GLOBAL)
        with tempfile.TemporaryDirectory() as folder:
            second = ctypes.CDLL(shutil.copy(LIBRARY, folder))
        made = {library: self.one_of_each(library) for library in (first, second)}
        for owner, other in ((first, second), (second, first)):
            for destroy, handle in made[owner].items():
                self.assertEqual(other[destroy](handle), INVALID_HANDLE, destroy)
        for owner, handles in made.items():
            for destroy, handle in handles.items():
                self.assertEqual(owner[destroy](handle), OK, destroy)


class WithoutOpenCL(unittest.TestCase):
    """For a library built with -Dopencl=disabled."""

    def test_the_probes_say_no(self):
        library = ctypes.CDLL(LIBRARY)
        for probe in ("have_opencl", "use_opencl", "have_amd_blas", "have_amd_fft"):
            self.assertEqual(library[f"evt_{probe}"](), 0, probe)
        self.assertEqual(library.evt_device_count(OPENCL, byref(c_int32())), UNSUPPORTED)
        self.assertEqual(library.evt_set_use_opencl(1), OK)
        self.assertEqual(library.evt_use_opencl(), 0)
        self.assertEqual(library.evt_opencl_finish(), OK)


if __name__ == "__main__":
    unittest.main()
