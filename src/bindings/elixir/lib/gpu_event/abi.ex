defmodule GpuEvent.ABI do
  @moduledoc false
  # What gpuevent.h declares. A test compares all of it with the header.

  statuses = ~w(invalid_argument invalid_handle out_of_memory limit unsupported no_driver
    stub_driver driver_too_old no_device disabled forked shut_down context_lost context_mismatch
    device_fault not_recorded not_ready timing_disabled captured timeout cancelled io driver)a

  @constants %{
    error: Enum.with_index(statuses, 1),
    backend: [auto: 0, cuda: 1, opencl: 2, host: 3],
    event: [default: 0, blocking_sync: 1, disable_timing: 2, interprocess: 4, spin_sync: 0x100],
    state: [pending: 0, complete: 1, unrecorded: 2],
    stream: [non_blocking: 1],
    queue: [external: 1, if_recorded: 2],
    bench: [cold: 1, flush_by_writing: 2, manual_start: 4, no_gate: 8, no_calibration: 16],
    applied: [gate: 1, calibration: 2, flush: 4],
    warning: [drift: 1, noise: 2, no_work: 4, gate_opened: 8],
    stop: [none: 0, converged: 1, sample_limit: 2, time_limit: 3, failed: 4],
    other: [forever: -1, ipc_handle_size: 64]
  }

  all = fn names, type -> Enum.map(names, &{&1, type}) end
  backend = {:enum, :backend}
  name = {:chars, 256}

  @structs %{
    evt_backend_info:
      [size: :u32, backend: backend, driver_version: :i32, device_count: :i32] ++
        [library: {:chars, 1024}],
    evt_device_info: [
      size: :u32,
      backend: backend,
      device: :i32,
      driver_version: :i32,
      name: name
    ],
    evt_completion: [tag: :u64, status: :i32, driver_error: :i32],
    evt_bench_options:
      all.(~w(size flags warmup_runs min_samples max_samples reserved)a, :u32) ++
        [max_time_ns: :i64, timeout_ns: :i64, target_noise: :f64],
    evt_bench_stats:
      [size: :u32, applied: {:bits, :applied}, warnings: {:bits, :warning}] ++
        [stop_reason: {:enum, :stop}, count: :u64] ++
        all.(~w(median_ms median_low_ms median_high_ms mean_ms min_ms max_ms)a, :f64) ++
        all.(~w(q1_ms q3_ms p99_ms raw_median_ms offset_ms)a, :f64),
    evt_trace_options:
      all.(~w(size history_zones in_flight_zones reserved)a, :u32) ++ [label: :text],
    evt_trace_counts:
      [size: :u32, names: :u32] ++ all.(~w(open pending finished dropped overwritten)a, :u64),
    evt_zone_stats:
      [size: :u32, reserved: :u32, count: :u64] ++
        all.(~w(total_ms min_ms max_ms median_ms p99_ms)a, :f64) ++ [name: name],
    evt_zone:
      [size: :u32, reserved: :u32, id: :u64, stream_id: :u64, begin_ns: :i64, end_ns: :i64] ++
        [duration_ms: :f64, name: name, stream_name: name]
  }

  # Besides plain values, a parameter is one of:
  #   handles      a list, passed as a pointer and a count
  #   in: type     a value passed by pointer; in_out gives it back too
  #   out: type    a result
  #   new: name    a new handle, which the collector destroys with the named function
  #   rows: type   takes a capacity; passes an array, its stride if rows have a size, the capacity
  #                and a place for the count
  context = {:new, :evt_context_destroy}
  stream = {:new, :evt_stream_destroy}
  event = {:new, :evt_destroy}
  ipc_handle = {:bytes, @constants.other[:ipc_handle_size]}

  # These never wait for the driver, the GPU or a thread. Synchronizing is here only as a poll.
  @quick %{
    evt_version: [],
    evt_query: [:handle, out: {:enum, :state}],
    evt_synchronize_for: [:handle, :i64],
    evt_notifier_fd: [:handle, out: :i32],
    evt_notifier_watch: [:handle, :handle, :u64],
    evt_notifier_cancel: [:handle, :u64],
    evt_notifier_drain: [:handle, rows: :evt_completion]
  }

  @dirty %{
    evt_device_count: [backend, out: :i32],
    evt_backend_describe: [backend, out: :evt_backend_info],
    evt_device_describe: [backend, :i32, out: :evt_device_info],
    evt_context_open: [backend, :i32, context],
    evt_context_wrap: [backend, :u64, context],
    evt_context_native: [:handle, out: :u64],
    evt_context_info: [:handle, out: :evt_device_info],
    evt_context_synchronize: [:handle],
    evt_context_destroy: [:handle],
    evt_stream_create: [:handle, :u32, :i32, stream],
    evt_stream_wrap: [:handle, :u64, stream],
    evt_stream_native: [:handle, out: :u64],
    evt_stream_context: [:handle, context],
    evt_stream_query: [:handle, out: :i32],
    evt_stream_synchronize_for: [:handle, :i64],
    evt_stream_set_name: [:handle, :text],
    evt_stream_wait_event: [:handle, :handle, :u32],
    evt_stream_wait_streams: [:handles, :handles],
    evt_stream_delay: [:handle, :i64],
    evt_stream_destroy: [:handle],
    evt_create: [:handle, :u32, event],
    evt_wrap: [:handle, :u64, :u32, event],
    evt_native: [:handle, out: :u64],
    evt_record_with_flags: [:handle, :handle, :u32],
    evt_synchronize_any: [:handles, :i64, out: :u64],
    evt_synchronize_all: [:handles, :i64],
    evt_elapsed_ms: [:handle, :handle, out: :f64],
    evt_timestamp_ns: [:handle, out: :i64],
    evt_ipc_export: [:handle, out: ipc_handle],
    evt_ipc_open: [:handle, {:in, ipc_handle}, event],
    evt_destroy: [:handle],
    evt_notifier_create: [new: :evt_notifier_destroy],
    evt_notifier_watch_stream: [:handle, :handle, :u64],
    evt_notifier_destroy: [:handle],
    evt_bench_create: [:handle, in: :evt_bench_options, new: :evt_bench_destroy],
    evt_bench_next: [:handle, out: :i32],
    evt_bench_start: [:handle],
    evt_bench_result: [:handle, out: :evt_bench_stats],
    evt_bench_samples: [:handle, rows: :f64],
    evt_bench_destroy: [:handle],
    evt_trace_create: [in: :evt_trace_options, new: :evt_trace_destroy],
    evt_trace_begin: [:handle, :handle, :text, out: :u64],
    evt_trace_end: [:handle, :u64],
    evt_trace_count: [:handle, out: :evt_trace_counts],
    evt_trace_summary: [:handle, rows: :evt_zone_stats],
    evt_trace_read: [:handle, in_out: :u64, rows: :evt_zone],
    evt_trace_write: [:handle, :text, :i64],
    evt_trace_destroy: [:handle],
    evt_have_opencl: [],
    evt_use_opencl: [],
    evt_have_amd_blas: [],
    evt_have_amd_fft: [],
    evt_set_use_opencl: [:i32],
    evt_opencl_finish: []
  }

  @functions Map.merge(@quick, @dirty)

  @spec constants() :: %{atom() => keyword(integer())}
  def constants, do: @constants

  @spec structs() :: %{atom() => keyword()}
  def structs, do: @structs

  @spec functions() :: %{atom() => [term()]}
  def functions, do: @functions

  @spec quick?(atom()) :: boolean()
  def quick?(function), do: is_map_key(@quick, function)
end
