# frozen_string_literal: true

require 'ffi'

module GpuEvent
  # Generated from gpuevent.h by src/bindings/generate. Do not edit.
  module ABI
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

    # Each at the index of its value.
    STATUSES = %i[
      OK
      INVALID_ARGUMENT
      INVALID_HANDLE
      OUT_OF_MEMORY
      LIMIT
      UNSUPPORTED
      NO_DRIVER
      STUB_DRIVER
      DRIVER_TOO_OLD
      NO_DEVICE
      DISABLED
      FORKED
      SHUT_DOWN
      CONTEXT_LOST
      CONTEXT_MISMATCH
      DEVICE_FAULT
      NOT_RECORDED
      NOT_READY
      TIMING_DISABLED
      CAPTURED
      TIMEOUT
      CANCELLED
      IO
      DRIVER
    ].freeze

    # Families of constants, keyed by the rest of their names.
    BACKEND = {
      auto: 0,
      cuda: 1,
      opencl: 2,
      host: 3
    }.freeze
    STREAM = {
      non_blocking: 1
    }.freeze
    QUEUE = {
      external: 1,
      if_recorded: 2
    }.freeze
    EVENT = {
      default: 0,
      blocking_sync: 1,
      disable_timing: 2,
      interprocess: 4,
      spin_sync: 256
    }.freeze
    STATE = {
      pending: 0,
      complete: 1,
      unrecorded: 2
    }.freeze
    BENCH = {
      cold: 1,
      flush_by_writing: 2,
      manual_start: 4,
      no_gate: 8,
      no_calibration: 16,
      compare: 32,
      sustained: 64,
      whole_context: 128
    }.freeze
    APPLIED = {
      gate: 1,
      calibration: 2,
      flush: 4
    }.freeze
    WARNING = {
      drift: 1,
      noise: 2,
      no_work: 4,
      gate_opened: 8,
      throttled: 16,
      other_streams: 32,
      uncorrected: 64,
      host_bound: 128,
      uneven: 256,
      negative_times: 512
    }.freeze
    VERDICT = {
      unsure: 0,
      faster: 1,
      slower: 2,
      same: 3
    }.freeze
    STOP = {
      none: 0,
      converged: 1,
      sample_limit: 2,
      time_limit: 3,
      failed: 4
    }.freeze
    TRACE = {
      survive_faults: 1
    }.freeze
    ZONE = {
      kernels: 1
    }.freeze
    PROGRESS = {
      finished: 0,
      running: 1,
      queued: 2,
      unknown: 3
    }.freeze
    PROCESS = {
      running: 0,
      stopped: 1,
      ended: 2
    }.freeze
    SOURCE = {
      stream: 0,
      graph: 1,
      kernel: 2,
      range: 3,
      wait: 4
    }.freeze

    # evt_backend_info
    class BackendInfo < FFI::Struct
      layout(
        :size, :uint32,
        :backend, :int32,
        :driver_version, :int32,
        :device_count, :int32,
        :library, [:char, 1024]
      )
    end

    # evt_device_info
    class DeviceInfo < FFI::Struct
      layout(
        :size, :uint32,
        :backend, :int32,
        :device, :int32,
        :driver_version, :int32,
        :name, [:char, 256]
      )
    end

    # evt_completion
    class Completion < FFI::Struct
      layout(
        :tag, :uint64,
        :status, :int32,
        :driver_error, :int32
      )
    end

    # evt_bench_options
    class BenchOptions < FFI::Struct
      layout(
        :size, :uint32,
        :flags, :uint32,
        :warmup_runs, :uint32,
        :min_samples, :uint32,
        :max_samples, :uint32,
        :reserved, :uint32,
        :max_time_ns, :int64,
        :timeout_ns, :int64,
        :target_noise, :double,
        :margin, :double,
        :flush_address, :uint64,
        :flush_bytes, :uint64
      )
    end

    # evt_bench_stats
    class BenchStats < FFI::Struct
      layout(
        :size, :uint32,
        :applied, :uint32,
        :warnings, :uint32,
        :stop_reason, :int32,
        :count, :uint64,
        :median_ms, :double,
        :median_low_ms, :double,
        :median_high_ms, :double,
        :mean_ms, :double,
        :min_ms, :double,
        :max_ms, :double,
        :q1_ms, :double,
        :q3_ms, :double,
        :p99_ms, :double,
        :raw_median_ms, :double,
        :offset_ms, :double,
        :clock_mhz, :double,
        :clock_step_ms, :double,
        :host_ms, :double
      )
    end

    # evt_comparison
    class Comparison < FFI::Struct
      layout(
        :size, :uint32,
        :verdict, :int32,
        :applied, :uint32,
        :warnings, :uint32,
        :stop_reason, :int32,
        :reserved, :uint32,
        :rounds, :uint64,
        :baseline_ms, :double,
        :candidate_ms, :double,
        :ratio, :double,
        :ratio_low, :double,
        :ratio_high, :double,
        :clock_mhz, :double,
        :baseline_mean_ms, :double,
        :candidate_mean_ms, :double,
        :baseline_host_ms, :double,
        :candidate_host_ms, :double,
        :loop_ratio, :double
      )
    end

    # evt_trace_options
    class TraceOptions < FFI::Struct
      layout(
        :size, :uint32,
        :history_zones, :uint32,
        :in_flight_zones, :uint32,
        :reserved, :uint32,
        :label, :pointer,
        :flags, :uint32,
        :reserved2, :uint32,
        :stall_ns, :int64,
        :dump_path, :pointer
      )
    end

    # evt_trace_counts
    class TraceCounts < FFI::Struct
      layout(
        :size, :uint32,
        :names, :uint32,
        :open, :uint64,
        :pending, :uint64,
        :finished, :uint64,
        :dropped, :uint64,
        :overwritten, :uint64,
        :negative, :uint64,
        :dumps, :uint32,
        :dump_status, :int32
      )
    end

    # evt_zone_stats
    class ZoneStats < FFI::Struct
      layout(
        :size, :uint32,
        :reserved, :uint32,
        :count, :uint64,
        :total_ms, :double,
        :min_ms, :double,
        :max_ms, :double,
        :median_ms, :double,
        :p99_ms, :double,
        :name, [:char, 256],
        :median_lead_ms, :double,
        :self_ms, :double,
        :clock_step_ms, :double,
        :source, :int32,
        :reserved2, :uint32,
        :timed, :uint64,
        :mean_ms, :double
      )
    end

    # evt_zone
    class Zone < FFI::Struct
      layout(
        :size, :uint32,
        :reserved, :uint32,
        :id, :uint64,
        :stream_id, :uint64,
        :begin_ns, :int64,
        :end_ns, :int64,
        :duration_ms, :double,
        :name, [:char, 256],
        :stream_name, [:char, 256],
        :tag, :uint64,
        :queued_ns, :int64,
        :state, :int32,
        :source, :int32
      )
    end

    # evt_trace_info
    class TraceInfo < FFI::Struct
      layout(
        :size, :uint32,
        :pid, :int32,
        :process_state, :int32,
        :fault, :int32,
        :age_ms, :double,
        :busy_ms, :double,
        :label, [:char, 256],
        :is_run, :int32,
        :driver_error, :int32,
        :missed, :uint64
      )
    end

    # The result, the arguments, and whether it can block. A handle is a :uint64.
    FUNCTIONS = {
      evt_version: [:uint32, [], :never],
      evt_status_name: [:string, %i[int32], :never],
      evt_last_error: [:string, [], :never],
      evt_last_driver_error: [:int32, [], :never],
      evt_device_count: [:int32, %i[int32 pointer], :driver],
      evt_backend_describe: [:int32, %i[int32 pointer], :driver],
      evt_device_describe: [:int32, %i[int32 int32 pointer], :driver],
      evt_context_open: [:int32, %i[int32 int32 pointer], :driver],
      evt_context_wrap: [:int32, %i[int32 uint64 pointer], :driver],
      evt_context_native: [:int32, %i[uint64 pointer], :driver],
      evt_context_info: [:int32, %i[uint64 pointer], :driver],
      evt_context_push: [:int32, %i[uint64], :driver],
      evt_context_pop: [:int32, %i[uint64], :driver],
      evt_context_synchronize: [:int32, %i[uint64], :gpu],
      evt_context_synchronize_for: [:int32, %i[uint64 int64], :gpu],
      evt_context_set_default: [:int32, %i[uint64], :never],
      evt_context_destroy: [:int32, %i[uint64], :driver],
      evt_stream_create: [:int32, %i[uint64 uint32 int32 pointer], :driver],
      evt_stream_wrap: [:int32, %i[uint64 uint64 pointer], :driver],
      evt_stream_native: [:int32, %i[uint64 pointer], :driver],
      evt_stream_context: [:int32, %i[uint64 pointer], :driver],
      evt_stream_query: [:int32, %i[uint64 pointer], :driver],
      evt_stream_synchronize: [:int32, %i[uint64], :gpu],
      evt_stream_synchronize_for: [:int32, %i[uint64 int64], :gpu],
      evt_stream_set_name: [:int32, %i[uint64 string], :never],
      evt_stream_wait_event: [:int32, %i[uint64 uint64 uint32], :driver],
      evt_stream_wait_streams: [:int32, %i[pointer size_t pointer size_t], :driver],
      evt_stream_delay: [:int32, %i[uint64 int64], :driver],
      evt_stream_destroy: [:int32, %i[uint64], :driver],
      evt_create: [:int32, %i[uint64 uint32 pointer], :driver],
      evt_wrap: [:int32, %i[uint64 uint64 uint32 pointer], :driver],
      evt_native: [:int32, %i[uint64 pointer], :driver],
      evt_record: [:int32, %i[uint64 uint64], :driver],
      evt_record_with_flags: [:int32, %i[uint64 uint64 uint32], :driver],
      evt_record_context: [:int32, %i[uint64 uint64], :driver],
      evt_query: [:int32, %i[uint64 pointer], :never],
      evt_synchronize: [:int32, %i[uint64], :gpu],
      evt_synchronize_for: [:int32, %i[uint64 int64], :gpu],
      evt_synchronize_any: [:int32, %i[pointer size_t int64 pointer], :gpu],
      evt_synchronize_all: [:int32, %i[pointer size_t int64], :gpu],
      evt_elapsed_ms: [:int32, %i[uint64 uint64 pointer], :never],
      evt_timestamp_ns: [:int32, %i[uint64 pointer], :driver],
      evt_ipc_export: [:int32, %i[uint64 pointer], :driver],
      evt_ipc_open: [:int32, %i[uint64 pointer pointer], :driver],
      evt_destroy: [:int32, %i[uint64], :driver],
      evt_future_of_any: [:int32, %i[pointer size_t int64 pointer], :never],
      evt_future_of_all: [:int32, %i[pointer size_t int64 pointer], :never],
      evt_future_of_stream: [:int32, %i[uint64 int64 pointer], :never],
      evt_future_of_context: [:int32, %i[uint64 int64 pointer], :never],
      evt_future_synchronize: [:int32, %i[uint64 int64 pointer pointer], :gpu],
      evt_future_destroy: [:int32, %i[uint64], :never],
      evt_notifier_create: [:int32, %i[pointer], :never],
      evt_notifier_fd: [:int32, %i[uint64 pointer], :never],
      evt_notifier_watch: [:int32, %i[uint64 uint64 uint64], :never],
      evt_notifier_watch_stream: [:int32, %i[uint64 uint64 uint64], :never],
      evt_notifier_watch_context: [:int32, %i[uint64 uint64 uint64], :never],
      evt_notifier_watch_future: [:int32, %i[uint64 uint64 uint64], :never],
      evt_notifier_cancel: [:int32, %i[uint64 uint64], :never],
      evt_notifier_drain: [:int32, %i[uint64 pointer size_t pointer], :never],
      evt_notifier_destroy: [:int32, %i[uint64], :driver],
      evt_bench_create: [:int32, %i[uint64 pointer pointer], :driver],
      evt_bench_next: [:int32, %i[uint64 pointer], :gpu],
      evt_bench_start: [:int32, %i[uint64], :gpu],
      evt_bench_inspect_stream: [:int32, %i[uint64 uint64 pointer], :gpu],
      evt_bench_side: [:int32, %i[uint64 pointer], :never],
      evt_bench_comparison: [:int32, %i[uint64 pointer], :never],
      evt_bench_result: [:int32, %i[uint64 pointer], :never],
      evt_bench_samples: [:int32, %i[uint64 pointer size_t pointer], :never],
      evt_bench_destroy: [:int32, %i[uint64], :driver],
      evt_trace_create: [:int32, %i[pointer pointer], :never],
      evt_trace_attach: [:int32, %i[int32 size_t pointer], :driver],
      evt_trace_begin: [:int32, %i[uint64 uint64 string pointer], :driver],
      evt_trace_begin_tagged: [:int32, %i[uint64 uint64 string uint64 uint32 pointer], :driver],
      evt_trace_end: [:int32, %i[uint64 uint64], :driver],
      evt_trace_set_enabled: [:int32, %i[uint64 int32], :driver],
      evt_trace_wants_zone: [:int32, %i[uint64 uint64], :never],
      evt_trace_reset: [:int32, %i[uint64], :driver],
      evt_trace_count: [:int32, %i[uint64 pointer], :driver],
      evt_trace_describe: [:int32, %i[uint64 pointer], :driver],
      evt_trace_summary: [:int32, %i[uint64 pointer size_t size_t pointer], :driver],
      evt_trace_histogram: [:int32, %i[uint64 string pointer size_t pointer], :driver],
      evt_trace_read: [:int32, %i[uint64 pointer pointer size_t size_t pointer], :driver],
      evt_trace_unfinished: [:int32, %i[uint64 pointer size_t size_t pointer], :driver],
      evt_trace_report: [:int32, %i[uint64 pointer size_t pointer], :driver],
      evt_trace_write: [:int32, %i[uint64 string int64], :gpu],
      evt_trace_destroy: [:int32, %i[uint64], :driver],
      evt_have_opencl: [:int32, [], :driver],
      evt_use_opencl: [:int32, [], :driver],
      evt_have_amd_blas: [:int32, [], :driver],
      evt_have_amd_fft: [:int32, [], :driver],
      evt_set_use_opencl: [:int32, %i[int32], :never],
      evt_opencl_finish: [:int32, [], :gpu]
    }.freeze
  end
  private_constant :ABI
end
