"""Generated from gpuevent.h by src/bindings/generate. Do not edit."""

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
from typing import Literal, NamedTuple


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
VERSION_MINOR = 2
VERSION_PATCH = 0
INVALID_HANDLE = 18_446_744_073_709_551_615
FOREVER = -1
MAX_HANDLES = 16_777_216
MAX_ARRAY = 1_048_576
MAX_WATCHES = 4_194_304
MAX_SAMPLES = 1_048_576
MAX_DELAY_NS = 60_000_000_000
MAX_NAME = 255
MAX_TRACE_NAMES = 4096
MAX_TRACE_ZONES = 16_777_216
MAX_TRACE_MARKS = 131_072
OK = 0
BACKEND_AUTO = 0
BACKEND_CUDA = 1
BACKEND_OPENCL = 2
BACKEND_HOST = 3
STREAM_NON_BLOCKING = 1
EXTERNAL = 1
IF_RECORDED = 2
DEFAULT = 0
BLOCKING_SYNC = 1
DISABLE_TIMING = 2
INTERPROCESS = 4
SPIN_SYNC = 256
STATE_PENDING = 0
STATE_COMPLETE = 1
STATE_UNRECORDED = 2
IPC_HANDLE_SIZE = 64
BENCH_COLD = 1
BENCH_FLUSH_BY_WRITING = 2
BENCH_MANUAL_START = 4
BENCH_NO_GATE = 8
BENCH_NO_CALIBRATION = 16
BENCH_COMPARE = 32
BENCH_SUSTAINED = 64
BENCH_WHOLE_CONTEXT = 128
APPLIED_GATE = 1
APPLIED_CALIBRATION = 2
APPLIED_FLUSH = 4
WARNING_DRIFT = 1
WARNING_NOISE = 2
WARNING_NO_WORK = 4
WARNING_GATE_OPENED = 8
WARNING_THROTTLED = 16
WARNING_OTHER_STREAMS = 32
WARNING_UNCORRECTED = 64
WARNING_HOST_BOUND = 128
WARNING_UNEVEN = 256
WARNING_NEGATIVE_TIMES = 512
VERDICT_UNSURE = 0
VERDICT_FASTER = 1
VERDICT_SLOWER = 2
VERDICT_SAME = 3
STOP_NONE = 0
STOP_CONVERGED = 1
STOP_SAMPLE_LIMIT = 2
STOP_TIME_LIMIT = 3
STOP_FAILED = 4
TRACE_SURVIVE_FAULTS = 1
ZONE_KERNELS = 1
PROGRESS_FINISHED = 0
PROGRESS_RUNNING = 1
PROGRESS_QUEUED = 2
PROGRESS_UNKNOWN = 3
PROCESS_RUNNING = 0
PROCESS_STOPPED = 1
PROCESS_ENDED = 2
SOURCE_STREAM = 0
SOURCE_GRAPH = 1
SOURCE_KERNEL = 2
SOURCE_RANGE = 3
SOURCE_WAIT = 4

# Families of constants, keyed by the rest of their names in lower case.
BACKEND = {
    "auto": 0,
    "cuda": 1,
    "opencl": 2,
    "host": 3,
}
STREAM = {
    "non_blocking": 1,
}
QUEUE = {
    "external": 1,
    "if_recorded": 2,
}
EVENT = {
    "default": 0,
    "blocking_sync": 1,
    "disable_timing": 2,
    "interprocess": 4,
    "spin_sync": 256,
}
STATE = {
    "pending": 0,
    "complete": 1,
    "unrecorded": 2,
}
BENCH = {
    "cold": 1,
    "flush_by_writing": 2,
    "manual_start": 4,
    "no_gate": 8,
    "no_calibration": 16,
    "compare": 32,
    "sustained": 64,
    "whole_context": 128,
}
APPLIED = {
    "gate": 1,
    "calibration": 2,
    "flush": 4,
}
WARNING = {
    "drift": 1,
    "noise": 2,
    "no_work": 4,
    "gate_opened": 8,
    "throttled": 16,
    "other_streams": 32,
    "uncorrected": 64,
    "host_bound": 128,
    "uneven": 256,
    "negative_times": 512,
}
VERDICT = {
    "unsure": 0,
    "faster": 1,
    "slower": 2,
    "same": 3,
}
STOP = {
    "none": 0,
    "converged": 1,
    "sample_limit": 2,
    "time_limit": 3,
    "failed": 4,
}
TRACE = {
    "survive_faults": 1,
}
ZONE = {
    "kernels": 1,
}
PROGRESS = {
    "finished": 0,
    "running": 1,
    "queued": 2,
    "unknown": 3,
}
PROCESS = {
    "running": 0,
    "stopped": 1,
    "ended": 2,
}
SOURCE = {
    "stream": 0,
    "graph": 1,
    "kernel": 2,
    "range": 3,
    "wait": 4,
}


class BackendInfo(Structure):
    _fields_ = (
        ("size", c_uint32),
        ("backend", c_int32),
        ("driver_version", c_int32),
        ("device_count", c_int32),
        ("library", c_char * 1024),
    )


class DeviceInfo(Structure):
    _fields_ = (
        ("size", c_uint32),
        ("backend", c_int32),
        ("device", c_int32),
        ("driver_version", c_int32),
        ("name", c_char * 256),
    )


class Completion(Structure):
    _fields_ = (
        ("tag", c_uint64),
        ("status", c_int32),
        ("driver_error", c_int32),
    )


class BenchOptions(Structure):
    _fields_ = (
        ("size", c_uint32),
        ("flags", c_uint32),
        ("warmup_runs", c_uint32),
        ("min_samples", c_uint32),
        ("max_samples", c_uint32),
        ("reserved", c_uint32),
        ("max_time_ns", c_int64),
        ("timeout_ns", c_int64),
        ("target_noise", c_double),
        ("margin", c_double),
        ("flush_address", c_uint64),
        ("flush_bytes", c_uint64),
    )


class BenchStats(Structure):
    _fields_ = (
        ("size", c_uint32),
        ("applied", c_uint32),
        ("warnings", c_uint32),
        ("stop_reason", c_int32),
        ("count", c_uint64),
        ("median_ms", c_double),
        ("median_low_ms", c_double),
        ("median_high_ms", c_double),
        ("mean_ms", c_double),
        ("min_ms", c_double),
        ("max_ms", c_double),
        ("q1_ms", c_double),
        ("q3_ms", c_double),
        ("p99_ms", c_double),
        ("raw_median_ms", c_double),
        ("offset_ms", c_double),
        ("clock_mhz", c_double),
        ("clock_step_ms", c_double),
        ("host_ms", c_double),
    )


class Comparison(Structure):
    _fields_ = (
        ("size", c_uint32),
        ("verdict", c_int32),
        ("applied", c_uint32),
        ("warnings", c_uint32),
        ("stop_reason", c_int32),
        ("reserved", c_uint32),
        ("rounds", c_uint64),
        ("baseline_ms", c_double),
        ("candidate_ms", c_double),
        ("ratio", c_double),
        ("ratio_low", c_double),
        ("ratio_high", c_double),
        ("clock_mhz", c_double),
        ("baseline_mean_ms", c_double),
        ("candidate_mean_ms", c_double),
        ("baseline_host_ms", c_double),
        ("candidate_host_ms", c_double),
        ("loop_ratio", c_double),
    )


class TraceOptions(Structure):
    _fields_ = (
        ("size", c_uint32),
        ("history_zones", c_uint32),
        ("in_flight_zones", c_uint32),
        ("reserved", c_uint32),
        ("label", c_char_p),
        ("flags", c_uint32),
        ("reserved2", c_uint32),
        ("stall_ns", c_int64),
        ("dump_path", c_char_p),
    )


class TraceCounts(Structure):
    _fields_ = (
        ("size", c_uint32),
        ("names", c_uint32),
        ("open", c_uint64),
        ("pending", c_uint64),
        ("finished", c_uint64),
        ("dropped", c_uint64),
        ("overwritten", c_uint64),
        ("negative", c_uint64),
        ("dumps", c_uint32),
        ("dump_status", c_int32),
    )


class ZoneStats(Structure):
    _fields_ = (
        ("size", c_uint32),
        ("reserved", c_uint32),
        ("count", c_uint64),
        ("total_ms", c_double),
        ("min_ms", c_double),
        ("max_ms", c_double),
        ("median_ms", c_double),
        ("p99_ms", c_double),
        ("name", c_char * 256),
        ("median_lead_ms", c_double),
        ("self_ms", c_double),
        ("clock_step_ms", c_double),
        ("source", c_int32),
        ("reserved2", c_uint32),
        ("timed", c_uint64),
        ("mean_ms", c_double),
    )


class Zone(Structure):
    _fields_ = (
        ("size", c_uint32),
        ("reserved", c_uint32),
        ("id", c_uint64),
        ("stream_id", c_uint64),
        ("begin_ns", c_int64),
        ("end_ns", c_int64),
        ("duration_ms", c_double),
        ("name", c_char * 256),
        ("stream_name", c_char * 256),
        ("tag", c_uint64),
        ("queued_ns", c_int64),
        ("state", c_int32),
        ("source", c_int32),
    )


class TraceInfo(Structure):
    _fields_ = (
        ("size", c_uint32),
        ("pid", c_int32),
        ("process_state", c_int32),
        ("fault", c_int32),
        ("age_ms", c_double),
        ("busy_ms", c_double),
        ("label", c_char * 256),
        ("is_run", c_int32),
        ("driver_error", c_int32),
        ("missed", c_uint64),
    )


class Function(NamedTuple):
    result: type
    arguments: tuple[type, ...]
    blocking: Literal["never", "driver", "gpu"]


_P = c_void_p  # a handle, or any other pointer

FUNCTIONS = {
    "evt_version": Function(c_uint32, (), "never"),
    "evt_status_name": Function(c_char_p, (c_int32,), "never"),
    "evt_last_error": Function(c_char_p, (), "never"),
    "evt_last_driver_error": Function(c_int32, (), "never"),
    "evt_device_count": Function(c_int32, (c_int32, _P), "driver"),
    "evt_backend_describe": Function(c_int32, (c_int32, _P), "driver"),
    "evt_device_describe": Function(c_int32, (c_int32, c_int32, _P), "driver"),
    "evt_context_open": Function(c_int32, (c_int32, c_int32, _P), "driver"),
    "evt_context_wrap": Function(c_int32, (c_int32, _P, _P), "driver"),
    "evt_context_native": Function(c_int32, (_P, _P), "driver"),
    "evt_context_info": Function(c_int32, (_P, _P), "driver"),
    "evt_context_push": Function(c_int32, (_P,), "driver"),
    "evt_context_pop": Function(c_int32, (_P,), "driver"),
    "evt_context_synchronize": Function(c_int32, (_P,), "gpu"),
    "evt_context_synchronize_for": Function(c_int32, (_P, c_int64), "gpu"),
    "evt_context_set_default": Function(c_int32, (_P,), "never"),
    "evt_context_destroy": Function(c_int32, (_P,), "driver"),
    "evt_stream_create": Function(c_int32, (_P, c_uint32, c_int32, _P), "driver"),
    "evt_stream_wrap": Function(c_int32, (_P, _P, _P), "driver"),
    "evt_stream_native": Function(c_int32, (_P, _P), "driver"),
    "evt_stream_context": Function(c_int32, (_P, _P), "driver"),
    "evt_stream_query": Function(c_int32, (_P, _P), "driver"),
    "evt_stream_synchronize": Function(c_int32, (_P,), "gpu"),
    "evt_stream_synchronize_for": Function(c_int32, (_P, c_int64), "gpu"),
    "evt_stream_set_name": Function(c_int32, (_P, _P), "never"),
    "evt_stream_wait_event": Function(c_int32, (_P, _P, c_uint32), "driver"),
    "evt_stream_wait_streams": Function(c_int32, (_P, c_size_t, _P, c_size_t), "driver"),
    "evt_stream_delay": Function(c_int32, (_P, c_int64), "driver"),
    "evt_stream_destroy": Function(c_int32, (_P,), "driver"),
    "evt_create": Function(c_int32, (_P, c_uint32, _P), "driver"),
    "evt_wrap": Function(c_int32, (_P, _P, c_uint32, _P), "driver"),
    "evt_native": Function(c_int32, (_P, _P), "driver"),
    "evt_record": Function(c_int32, (_P, _P), "driver"),
    "evt_record_with_flags": Function(c_int32, (_P, _P, c_uint32), "driver"),
    "evt_record_context": Function(c_int32, (_P, _P), "driver"),
    "evt_query": Function(c_int32, (_P, _P), "never"),
    "evt_synchronize": Function(c_int32, (_P,), "gpu"),
    "evt_synchronize_for": Function(c_int32, (_P, c_int64), "gpu"),
    "evt_synchronize_any": Function(c_int32, (_P, c_size_t, c_int64, _P), "gpu"),
    "evt_synchronize_all": Function(c_int32, (_P, c_size_t, c_int64), "gpu"),
    "evt_elapsed_ms": Function(c_int32, (_P, _P, _P), "never"),
    "evt_timestamp_ns": Function(c_int32, (_P, _P), "driver"),
    "evt_ipc_export": Function(c_int32, (_P, _P), "driver"),
    "evt_ipc_open": Function(c_int32, (_P, _P, _P), "driver"),
    "evt_destroy": Function(c_int32, (_P,), "driver"),
    "evt_future_of_any": Function(c_int32, (_P, c_size_t, c_int64, _P), "never"),
    "evt_future_of_all": Function(c_int32, (_P, c_size_t, c_int64, _P), "never"),
    "evt_future_of_stream": Function(c_int32, (_P, c_int64, _P), "never"),
    "evt_future_of_context": Function(c_int32, (_P, c_int64, _P), "never"),
    "evt_future_synchronize": Function(c_int32, (_P, c_int64, _P, _P), "gpu"),
    "evt_future_destroy": Function(c_int32, (_P,), "never"),
    "evt_notifier_create": Function(c_int32, (_P,), "never"),
    "evt_notifier_fd": Function(c_int32, (_P, _P), "never"),
    "evt_notifier_watch": Function(c_int32, (_P, _P, c_uint64), "never"),
    "evt_notifier_watch_stream": Function(c_int32, (_P, _P, c_uint64), "never"),
    "evt_notifier_watch_context": Function(c_int32, (_P, _P, c_uint64), "never"),
    "evt_notifier_watch_future": Function(c_int32, (_P, _P, c_uint64), "never"),
    "evt_notifier_cancel": Function(c_int32, (_P, c_uint64), "never"),
    "evt_notifier_drain": Function(c_int32, (_P, _P, c_size_t, _P), "never"),
    "evt_notifier_destroy": Function(c_int32, (_P,), "driver"),
    "evt_bench_create": Function(c_int32, (_P, _P, _P), "driver"),
    "evt_bench_next": Function(c_int32, (_P, _P), "gpu"),
    "evt_bench_start": Function(c_int32, (_P,), "gpu"),
    "evt_bench_inspect_stream": Function(c_int32, (_P, _P, _P), "gpu"),
    "evt_bench_side": Function(c_int32, (_P, _P), "never"),
    "evt_bench_comparison": Function(c_int32, (_P, _P), "never"),
    "evt_bench_result": Function(c_int32, (_P, _P), "never"),
    "evt_bench_samples": Function(c_int32, (_P, _P, c_size_t, _P), "never"),
    "evt_bench_destroy": Function(c_int32, (_P,), "driver"),
    "evt_trace_create": Function(c_int32, (_P, _P), "never"),
    "evt_trace_attach": Function(c_int32, (c_int32, c_size_t, _P), "driver"),
    "evt_trace_begin": Function(c_int32, (_P, _P, _P, _P), "driver"),
    "evt_trace_begin_tagged": Function(c_int32, (_P, _P, _P, c_uint64, c_uint32, _P), "driver"),
    "evt_trace_end": Function(c_int32, (_P, c_uint64), "driver"),
    "evt_trace_set_enabled": Function(c_int32, (_P, c_int32), "driver"),
    "evt_trace_wants_zone": Function(c_int32, (_P, _P), "never"),
    "evt_trace_reset": Function(c_int32, (_P,), "driver"),
    "evt_trace_count": Function(c_int32, (_P, _P), "driver"),
    "evt_trace_describe": Function(c_int32, (_P, _P), "driver"),
    "evt_trace_summary": Function(c_int32, (_P, _P, c_size_t, c_size_t, _P), "driver"),
    "evt_trace_histogram": Function(c_int32, (_P, _P, _P, c_size_t, _P), "driver"),
    "evt_trace_read": Function(c_int32, (_P, _P, _P, c_size_t, c_size_t, _P), "driver"),
    "evt_trace_unfinished": Function(c_int32, (_P, _P, c_size_t, c_size_t, _P), "driver"),
    "evt_trace_report": Function(c_int32, (_P, _P, c_size_t, _P), "driver"),
    "evt_trace_write": Function(c_int32, (_P, _P, c_int64), "gpu"),
    "evt_trace_destroy": Function(c_int32, (_P,), "driver"),
    "evt_have_opencl": Function(c_int32, (), "driver"),
    "evt_use_opencl": Function(c_int32, (), "driver"),
    "evt_have_amd_blas": Function(c_int32, (), "driver"),
    "evt_have_amd_fft": Function(c_int32, (), "driver"),
    "evt_set_use_opencl": Function(c_int32, (c_int32,), "never"),
    "evt_opencl_finish": Function(c_int32, (), "gpu"),
}
