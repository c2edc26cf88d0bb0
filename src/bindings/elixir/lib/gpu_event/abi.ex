defmodule GpuEvent.ABI do
  @moduledoc false
  # Generated from gpuevent.h by src/bindings/generate. Do not edit.

  @constants %{
    version: [
      major: 1,
      minor: 2,
      patch: 0
    ],
    other: [
      invalid_handle: 18_446_744_073_709_551_615,
      forever: -1,
      ok: 0,
      ipc_handle_size: 64
    ],
    max: [
      handles: 16_777_216,
      array: 1_048_576,
      watches: 4_194_304,
      samples: 1_048_576,
      delay_ns: 60_000_000_000,
      name: 255,
      trace_names: 4096,
      trace_zones: 16_777_216,
      trace_marks: 131_072
    ],
    error: [
      invalid_argument: 1,
      invalid_handle: 2,
      out_of_memory: 3,
      limit: 4,
      unsupported: 5,
      no_driver: 6,
      stub_driver: 7,
      driver_too_old: 8,
      no_device: 9,
      disabled: 10,
      forked: 11,
      shut_down: 12,
      context_lost: 13,
      context_mismatch: 14,
      device_fault: 15,
      not_recorded: 16,
      not_ready: 17,
      timing_disabled: 18,
      captured: 19,
      timeout: 20,
      cancelled: 21,
      io: 22,
      driver: 23
    ],
    backend: [
      auto: 0,
      cuda: 1,
      opencl: 2,
      host: 3
    ],
    stream: [
      non_blocking: 1
    ],
    queue: [
      external: 1,
      if_recorded: 2
    ],
    event: [
      default: 0,
      blocking_sync: 1,
      disable_timing: 2,
      interprocess: 4,
      spin_sync: 256
    ],
    state: [
      pending: 0,
      complete: 1,
      unrecorded: 2
    ],
    bench: [
      cold: 1,
      flush_by_writing: 2,
      manual_start: 4,
      no_gate: 8,
      no_calibration: 16,
      compare: 32,
      sustained: 64,
      whole_context: 128
    ],
    applied: [
      gate: 1,
      calibration: 2,
      flush: 4
    ],
    warning: [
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
    ],
    verdict: [
      unsure: 0,
      faster: 1,
      slower: 2,
      same: 3
    ],
    stop: [
      none: 0,
      converged: 1,
      sample_limit: 2,
      time_limit: 3,
      failed: 4
    ],
    trace: [
      survive_faults: 1
    ],
    zone: [
      kernels: 1
    ],
    progress: [
      finished: 0,
      running: 1,
      queued: 2,
      unknown: 3
    ],
    process: [
      running: 0,
      stopped: 1,
      ended: 2
    ],
    source: [
      stream: 0,
      graph: 1,
      kernel: 2,
      range: 3,
      wait: 4
    ]
  }

  @structs %{
    evt_backend_info: [
      size: :u32,
      backend: {:enum, :backend},
      driver_version: :i32,
      device_count: :i32,
      library: {:chars, 1024}
    ],
    evt_device_info: [
      size: :u32,
      backend: {:enum, :backend},
      device: :i32,
      driver_version: :i32,
      name: {:chars, 256}
    ],
    evt_completion: [
      tag: :u64,
      status: :i32,
      driver_error: :i32
    ],
    evt_bench_options: [
      size: :u32,
      flags: {:bits, :bench},
      warmup_runs: :u32,
      min_samples: :u32,
      max_samples: :u32,
      reserved: :u32,
      max_time_ns: :i64,
      timeout_ns: :i64,
      target_noise: :f64,
      margin: :f64,
      flush_address: :u64,
      flush_bytes: :u64
    ],
    evt_bench_stats: [
      size: :u32,
      applied: {:bits, :applied},
      warnings: {:bits, :warning},
      stop_reason: {:enum, :stop},
      count: :u64,
      median_ms: :f64,
      median_low_ms: :f64,
      median_high_ms: :f64,
      mean_ms: :f64,
      min_ms: :f64,
      max_ms: :f64,
      q1_ms: :f64,
      q3_ms: :f64,
      p99_ms: :f64,
      raw_median_ms: :f64,
      offset_ms: :f64,
      clock_mhz: :f64,
      clock_step_ms: :f64,
      host_ms: :f64
    ],
    evt_comparison: [
      size: :u32,
      verdict: {:enum, :verdict},
      applied: {:bits, :applied},
      warnings: {:bits, :warning},
      stop_reason: {:enum, :stop},
      reserved: :u32,
      rounds: :u64,
      baseline_ms: :f64,
      candidate_ms: :f64,
      ratio: :f64,
      ratio_low: :f64,
      ratio_high: :f64,
      clock_mhz: :f64,
      baseline_mean_ms: :f64,
      candidate_mean_ms: :f64,
      baseline_host_ms: :f64,
      candidate_host_ms: :f64,
      loop_ratio: :f64
    ],
    evt_trace_options: [
      size: :u32,
      history_zones: :u32,
      in_flight_zones: :u32,
      reserved: :u32,
      label: :text,
      flags: {:bits, :trace},
      reserved2: :u32,
      stall_ns: :i64,
      dump_path: :text
    ],
    evt_trace_counts: [
      size: :u32,
      names: :u32,
      open: :u64,
      pending: :u64,
      finished: :u64,
      dropped: :u64,
      overwritten: :u64,
      negative: :u64,
      dumps: :u32,
      dump_status: :i32
    ],
    evt_zone_stats: [
      size: :u32,
      reserved: :u32,
      count: :u64,
      total_ms: :f64,
      min_ms: :f64,
      max_ms: :f64,
      median_ms: :f64,
      p99_ms: :f64,
      name: {:chars, 256},
      median_lead_ms: :f64,
      self_ms: :f64,
      clock_step_ms: :f64,
      source: {:enum, :source},
      reserved2: :u32,
      timed: :u64,
      mean_ms: :f64
    ],
    evt_zone: [
      size: :u32,
      reserved: :u32,
      id: :u64,
      stream_id: :u64,
      begin_ns: :i64,
      end_ns: :i64,
      duration_ms: :f64,
      name: {:chars, 256},
      stream_name: {:chars, 256},
      tag: :u64,
      queued_ns: :i64,
      state: {:enum, :progress},
      source: {:enum, :source}
    ],
    evt_trace_info: [
      size: :u32,
      pid: :i32,
      process_state: {:enum, :process},
      fault: :i32,
      age_ms: :f64,
      busy_ms: :f64,
      label: {:chars, 256},
      is_run: :i32,
      driver_error: :i32,
      missed: :u64
    ]
  }

  @blocking %{
    evt_version: :never,
    evt_last_driver_error: :never,
    evt_device_count: :driver,
    evt_backend_describe: :driver,
    evt_device_describe: :driver,
    evt_context_open: :driver,
    evt_context_wrap: :driver,
    evt_context_native: :driver,
    evt_context_info: :driver,
    evt_context_push: :driver,
    evt_context_pop: :driver,
    evt_context_synchronize: :gpu,
    evt_context_synchronize_for: :gpu,
    evt_context_set_default: :never,
    evt_context_destroy: :driver,
    evt_stream_create: :driver,
    evt_stream_wrap: :driver,
    evt_stream_native: :driver,
    evt_stream_context: :driver,
    evt_stream_query: :driver,
    evt_stream_synchronize: :gpu,
    evt_stream_synchronize_for: :gpu,
    evt_stream_set_name: :never,
    evt_stream_wait_event: :driver,
    evt_stream_wait_streams: :driver,
    evt_stream_delay: :driver,
    evt_stream_destroy: :driver,
    evt_create: :driver,
    evt_wrap: :driver,
    evt_native: :driver,
    evt_record: :driver,
    evt_record_with_flags: :driver,
    evt_record_context: :driver,
    evt_query: :never,
    evt_synchronize: :gpu,
    evt_synchronize_for: :gpu,
    evt_synchronize_any: :gpu,
    evt_synchronize_all: :gpu,
    evt_elapsed_ms: :never,
    evt_timestamp_ns: :driver,
    evt_ipc_export: :driver,
    evt_ipc_open: :driver,
    evt_destroy: :driver,
    evt_future_of_any: :never,
    evt_future_of_all: :never,
    evt_future_of_stream: :never,
    evt_future_of_context: :never,
    evt_future_synchronize: :gpu,
    evt_future_destroy: :never,
    evt_notifier_create: :never,
    evt_notifier_fd: :never,
    evt_notifier_watch: :never,
    evt_notifier_watch_stream: :never,
    evt_notifier_watch_context: :never,
    evt_notifier_watch_future: :never,
    evt_notifier_cancel: :never,
    evt_notifier_drain: :never,
    evt_notifier_destroy: :driver,
    evt_bench_create: :driver,
    evt_bench_next: :gpu,
    evt_bench_start: :gpu,
    evt_bench_inspect_stream: :gpu,
    evt_bench_side: :never,
    evt_bench_comparison: :never,
    evt_bench_result: :never,
    evt_bench_samples: :never,
    evt_bench_destroy: :driver,
    evt_trace_create: :never,
    evt_trace_attach: :driver,
    evt_trace_begin: :driver,
    evt_trace_begin_tagged: :driver,
    evt_trace_end: :driver,
    evt_trace_set_enabled: :driver,
    evt_trace_wants_zone: :never,
    evt_trace_reset: :driver,
    evt_trace_count: :driver,
    evt_trace_describe: :driver,
    evt_trace_summary: :driver,
    evt_trace_histogram: :driver,
    evt_trace_read: :driver,
    evt_trace_unfinished: :driver,
    evt_trace_report: :driver,
    evt_trace_write: :gpu,
    evt_trace_destroy: :driver,
    evt_have_opencl: :driver,
    evt_use_opencl: :driver,
    evt_have_amd_blas: :driver,
    evt_have_amd_fft: :driver,
    evt_set_use_opencl: :never,
    evt_opencl_finish: :gpu
  }

  # Besides plain values, a parameter is one of:
  #   handles      a list, passed as a pointer and a count
  #   in: type     a value passed by pointer; in_out gives it back too
  #   out: type    a result
  #   new: name    a new handle, which the collector destroys with the named function
  #   rows: type   takes a capacity; passes an array, its stride if rows have a size, the capacity
  #                and a place for the count
  #   chars        takes a capacity; gives the text that fitted, and the length of all of it
  #   each: {a, b} a list of a, passed as a pointer and a count; gives a b for each
  @functions %{
    evt_version: [],
    evt_last_driver_error: [],
    evt_device_count: [{:enum, :backend}, {:out, :i32}],
    evt_backend_describe: [{:enum, :backend}, {:out, :evt_backend_info}],
    evt_device_describe: [{:enum, :backend}, :i32, {:out, :evt_device_info}],
    evt_context_open: [{:enum, :backend}, :i32, {:new, :evt_context_destroy}],
    evt_context_wrap: [{:enum, :backend}, :u64, {:new, :evt_context_destroy}],
    evt_context_native: [:handle, {:out, :u64}],
    evt_context_info: [:handle, {:out, :evt_device_info}],
    evt_context_push: [:handle],
    evt_context_pop: [:handle],
    evt_context_synchronize: [:handle],
    evt_context_synchronize_for: [:handle, :i64],
    evt_context_set_default: [:handle],
    evt_context_destroy: [:handle],
    evt_stream_create: [:handle, :u32, :i32, {:new, :evt_stream_destroy}],
    evt_stream_wrap: [:handle, :u64, {:new, :evt_stream_destroy}],
    evt_stream_native: [:handle, {:out, :u64}],
    evt_stream_context: [:handle, {:new, :evt_context_destroy}],
    evt_stream_query: [:handle, {:out, :i32}],
    evt_stream_synchronize: [:handle],
    evt_stream_synchronize_for: [:handle, :i64],
    evt_stream_set_name: [:handle, :text],
    evt_stream_wait_event: [:handle, :handle, :u32],
    evt_stream_wait_streams: [:handles, :handles],
    evt_stream_delay: [:handle, :i64],
    evt_stream_destroy: [:handle],
    evt_create: [:handle, :u32, {:new, :evt_destroy}],
    evt_wrap: [:handle, :u64, :u32, {:new, :evt_destroy}],
    evt_native: [:handle, {:out, :u64}],
    evt_record: [:handle, :handle],
    evt_record_with_flags: [:handle, :handle, :u32],
    evt_record_context: [:handle, :handle],
    evt_query: [:handle, {:out, {:enum, :state}}],
    evt_synchronize: [:handle],
    evt_synchronize_for: [:handle, :i64],
    evt_synchronize_any: [:handles, :i64, {:out, :u64}],
    evt_synchronize_all: [:handles, :i64],
    evt_elapsed_ms: [:handle, :handle, {:out, :f64}],
    evt_timestamp_ns: [:handle, {:out, :i64}],
    evt_ipc_export: [:handle, {:out, {:bytes, 64}}],
    evt_ipc_open: [:handle, {:in, {:bytes, 64}}, {:new, :evt_destroy}],
    evt_destroy: [:handle],
    evt_future_of_any: [:handles, :i64, {:new, :evt_future_destroy}],
    evt_future_of_all: [:handles, :i64, {:new, :evt_future_destroy}],
    evt_future_of_stream: [:handle, :i64, {:new, :evt_future_destroy}],
    evt_future_of_context: [:handle, :i64, {:new, :evt_future_destroy}],
    evt_future_synchronize: [:handle, :i64, {:out, :i32}, {:out, :u64}],
    evt_future_destroy: [:handle],
    evt_notifier_create: [{:new, :evt_notifier_destroy}],
    evt_notifier_fd: [:handle, {:out, :i32}],
    evt_notifier_watch: [:handle, :handle, :u64],
    evt_notifier_watch_stream: [:handle, :handle, :u64],
    evt_notifier_watch_context: [:handle, :handle, :u64],
    evt_notifier_watch_future: [:handle, :handle, :u64],
    evt_notifier_cancel: [:handle, :u64],
    evt_notifier_drain: [:handle, {:rows, :evt_completion}],
    evt_notifier_destroy: [:handle],
    evt_bench_create: [:handle, {:in, :evt_bench_options}, {:new, :evt_bench_destroy}],
    evt_bench_next: [:handle, {:out, :i32}],
    evt_bench_start: [:handle],
    evt_bench_inspect_stream: [:handle, :handle, {:out, :i32}],
    evt_bench_side: [:handle, {:out, :i32}],
    evt_bench_comparison: [:handle, {:out, :evt_comparison}],
    evt_bench_result: [:handle, {:out, :evt_bench_stats}],
    evt_bench_samples: [:handle, {:rows, :f64}],
    evt_bench_destroy: [:handle],
    evt_trace_create: [{:in, :evt_trace_options}, {:new, :evt_trace_destroy}],
    evt_trace_attach: [:i32, :u64, {:new, :evt_trace_destroy}],
    evt_trace_begin: [:handle, :handle, :text, {:out, :u64}],
    evt_trace_begin_tagged: [:handle, :handle, :text, :u64, :u32, {:out, :u64}],
    evt_trace_end: [:handle, :u64],
    evt_trace_set_enabled: [:handle, :i32],
    evt_trace_wants_zone: [:handle, :handle],
    evt_trace_reset: [:handle],
    evt_trace_count: [:handle, {:out, :evt_trace_counts}],
    evt_trace_describe: [:handle, {:out, :evt_trace_info}],
    evt_trace_summary: [:handle, {:rows, :evt_zone_stats}],
    evt_trace_histogram: [:handle, :text, {:each, {:f64, :u64}}],
    evt_trace_read: [:handle, {:in_out, :u64}, {:rows, :evt_zone}],
    evt_trace_unfinished: [:handle, {:rows, :evt_zone}],
    evt_trace_report: [:handle, :chars],
    evt_trace_write: [:handle, :text, :i64],
    evt_trace_destroy: [:handle],
    evt_have_opencl: [],
    evt_use_opencl: [],
    evt_have_amd_blas: [],
    evt_have_amd_fft: [],
    evt_set_use_opencl: [:i32],
    evt_opencl_finish: []
  }

  @spec constants() :: %{atom() => keyword(integer())}
  def constants, do: @constants

  @spec structs() :: %{atom() => keyword()}
  def structs, do: @structs

  @spec functions() :: %{atom() => [term()]}
  def functions, do: @functions

  @spec blocking(atom()) :: :never | :driver | :gpu
  def blocking(function), do: Map.fetch!(@blocking, function)
end
