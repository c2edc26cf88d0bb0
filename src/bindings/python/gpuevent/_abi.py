"""The part of gpuevent.h that this package uses. A test compares it with the header."""

from ctypes import (
    Structure,
    c_char,
    c_char_p,
    c_double,
    c_int32,
    c_int64,
    c_size_t,
    c_uint32,
    c_uint64,
    c_void_p,
)
from enum import IntEnum


class Status(IntEnum):
    """Why a call failed: the library's EVT_ERROR_ values."""

    OK = 0
    INVALID_ARGUMENT = 1
    INVALID_HANDLE = 2
    OUT_OF_MEMORY = 3
    LIMIT = 4
    UNSUPPORTED = 5
    NO_DRIVER = 6
    STUB_DRIVER = 7
    DRIVER_TOO_OLD = 8
    NO_DEVICE = 9
    DISABLED = 10
    FORKED = 11
    SHUT_DOWN = 12
    CONTEXT_LOST = 13
    CONTEXT_MISMATCH = 14
    DEVICE_FAULT = 15
    NOT_RECORDED = 16
    NOT_READY = 17
    TIMING_DISABLED = 18
    CAPTURED = 19
    TIMEOUT = 20
    CANCELLED = 21
    IO = 22
    DRIVER = 23


VERSION_MAJOR = 1
VERSION_MINOR = 0
INVALID_HANDLE = 2**64 - 1
FOREVER = -1
MAX_NAME = 255
IPC_HANDLE_SIZE = 64

STREAM_NON_BLOCKING = 1
EXTERNAL = 1
IF_RECORDED = 2

BLOCKING_SYNC = 1
DISABLE_TIMING = 2
INTERPROCESS = 4
SPIN_SYNC = 0x100

STATE_PENDING = 0
STATE_UNRECORDED = 2

BENCH_COLD = 1
BENCH_FLUSH_BY_WRITING = 2
BENCH_MANUAL_START = 4
BENCH_NO_GATE = 8
BENCH_NO_CALIBRATION = 16

# Families of constants, keyed by the rest of their names in lower case.
BACKEND = {"auto": 0, "cuda": 1, "opencl": 2, "host": 3}
APPLIED = {"gate": 1, "calibration": 2, "flush": 4}
WARNING = {"drift": 1, "noise": 2, "no_work": 4, "gate_opened": 8}
STOP = {"none": 0, "converged": 1, "sample_limit": 2, "time_limit": 3, "failed": 4}


def _fields(kind: type, names: str) -> list[tuple[str, type]]:
    return [(name, kind) for name in names.split()]


class BackendInfo(Structure):
    _fields_ = (
        ("size", c_uint32),
        *_fields(c_int32, "backend driver_version device_count"),
        ("library", c_char * 1024),
    )


class DeviceInfo(Structure):
    _fields_ = (
        ("size", c_uint32),
        *_fields(c_int32, "backend device driver_version"),
        ("name", c_char * 256),
    )


class Completion(Structure):
    _fields_ = (("tag", c_uint64), *_fields(c_int32, "status driver_error"))


class BenchOptions(Structure):
    _fields_ = (
        *_fields(c_uint32, "size flags warmup_runs min_samples max_samples reserved"),
        *_fields(c_int64, "max_time_ns timeout_ns"),
        ("target_noise", c_double),
    )


class BenchStats(Structure):
    _fields_ = (
        *_fields(c_uint32, "size applied warnings"),
        ("stop_reason", c_int32),
        ("count", c_uint64),
        *_fields(c_double, "median_ms median_low_ms median_high_ms mean_ms min_ms max_ms"),
        *_fields(c_double, "q1_ms q3_ms p99_ms raw_median_ms offset_ms"),
    )


class TraceOptions(Structure):
    _fields_ = (
        *_fields(c_uint32, "size history_zones in_flight_zones reserved"),
        ("label", c_char_p),
    )


class TraceCounts(Structure):
    _fields_ = (
        *_fields(c_uint32, "size names"),
        *_fields(c_uint64, "open pending finished dropped overwritten"),
    )


class ZoneStats(Structure):
    _fields_ = (
        *_fields(c_uint32, "size reserved"),
        ("count", c_uint64),
        *_fields(c_double, "total_ms min_ms max_ms median_ms p99_ms"),
        ("name", c_char * (MAX_NAME + 1)),
    )


class Zone(Structure):
    _fields_ = (
        *_fields(c_uint32, "size reserved"),
        *_fields(c_uint64, "id stream_id"),
        *_fields(c_int64, "begin_ns end_ns"),
        ("duration_ms", c_double),
        *_fields(c_char * (MAX_NAME + 1), "name stream_name"),
    )


_P = c_void_p  # a handle, or any other pointer

# The arguments of the functions that return a 32-bit integer.
SIGNATURES: dict[str, tuple[type, ...]] = {
    "evt_last_driver_error": (),
    "evt_device_count": (c_int32, _P),
    "evt_backend_describe": (c_int32, _P),
    "evt_device_describe": (c_int32, c_int32, _P),
    "evt_context_open": (c_int32, c_int32, _P),
    "evt_context_wrap": (c_int32, _P, _P),
    "evt_context_native": (_P, _P),
    "evt_context_info": (_P, _P),
    "evt_context_push": (_P,),
    "evt_context_pop": (_P,),
    "evt_context_synchronize": (_P,),
    "evt_context_destroy": (_P,),
    "evt_stream_create": (_P, c_uint32, c_int32, _P),
    "evt_stream_wrap": (_P, _P, _P),
    "evt_stream_native": (_P, _P),
    "evt_stream_context": (_P, _P),
    "evt_stream_query": (_P, _P),
    "evt_stream_synchronize_for": (_P, c_int64),
    "evt_stream_set_name": (_P, _P),
    "evt_stream_wait_event": (_P, _P, c_uint32),
    "evt_stream_wait_streams": (_P, c_size_t, _P, c_size_t),
    "evt_stream_delay": (_P, c_int64),
    "evt_stream_destroy": (_P,),
    "evt_wrap": (_P, _P, c_uint32, _P),
    "evt_native": (_P, _P),
    "evt_record_with_flags": (_P, _P, c_uint32),
    "evt_query": (_P, _P),
    "evt_synchronize_for": (_P, c_int64),
    "evt_synchronize_any": (_P, c_size_t, c_int64, _P),
    "evt_synchronize_all": (_P, c_size_t, c_int64),
    "evt_timestamp_ns": (_P, _P),
    "evt_ipc_export": (_P, _P),
    "evt_ipc_open": (_P, _P, _P),
    "evt_notifier_create": (_P,),
    "evt_notifier_fd": (_P, _P),
    "evt_notifier_watch": (_P, _P, c_uint64),
    "evt_notifier_watch_stream": (_P, _P, c_uint64),
    "evt_notifier_cancel": (_P, c_uint64),
    "evt_notifier_drain": (_P, _P, c_size_t, _P),
    "evt_notifier_destroy": (_P,),
    "evt_bench_create": (_P, _P, _P),
    "evt_bench_next": (_P, _P),
    "evt_bench_start": (_P,),
    "evt_bench_result": (_P, _P),
    "evt_bench_samples": (_P, _P, c_size_t, _P),
    "evt_bench_destroy": (_P,),
    "evt_trace_create": (_P, _P),
    "evt_trace_begin": (_P, _P, _P, _P),
    "evt_trace_end": (_P, c_uint64),
    "evt_trace_count": (_P, _P),
    "evt_trace_summary": (_P, _P, c_size_t, c_size_t, _P),
    "evt_trace_read": (_P, _P, _P, c_size_t, c_size_t, _P),
    "evt_trace_write": (_P, _P, c_int64),
    "evt_trace_destroy": (_P,),
    "evt_have_opencl": (),
    "evt_use_opencl": (),
    "evt_have_amd_blas": (),
    "evt_have_amd_fft": (),
    "evt_set_use_opencl": (c_int32,),
    "evt_opencl_finish": (),
}
