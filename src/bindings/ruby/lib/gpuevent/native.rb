# frozen_string_literal: true

require_relative 'library'

module GpuEvent
  # The library's functions. A handle is a :uint64.
  module Native
    # These return at once, so they keep the GVL.
    QUICK = {
      evt_last_driver_error: [],
      evt_context_push: %i[uint64],
      evt_context_pop: %i[uint64],
      evt_context_destroy: %i[uint64],
      evt_stream_set_name: %i[uint64 string],
      evt_query: %i[uint64 pointer],
      evt_elapsed_ms: %i[uint64 uint64 pointer],
      evt_notifier_create: %i[pointer],
      evt_notifier_fd: %i[uint64 pointer],
      evt_notifier_watch: %i[uint64 uint64 uint64],
      evt_notifier_cancel: %i[uint64 uint64],
      evt_notifier_drain: %i[uint64 pointer size_t pointer],
      evt_notifier_destroy: %i[uint64],
      evt_bench_result: %i[uint64 pointer],
      evt_bench_samples: %i[uint64 pointer size_t pointer],
      evt_bench_destroy: %i[uint64],
      evt_trace_create: %i[pointer pointer],
      evt_trace_destroy: %i[uint64],
      evt_set_use_opencl: %i[int32]
    }.freeze

    # These may start a driver, meet a full queue or wait, so they release it.
    BLOCKING = {
      evt_device_count: %i[int32 pointer],
      evt_backend_describe: %i[int32 pointer],
      evt_device_describe: %i[int32 int32 pointer],
      evt_context_open: %i[int32 int32 pointer],
      evt_context_wrap: %i[int32 uint64 pointer],
      evt_context_native: %i[uint64 pointer],
      evt_context_info: %i[uint64 pointer],
      evt_context_synchronize: %i[uint64],
      evt_stream_create: %i[uint64 uint32 int32 pointer],
      evt_stream_wrap: %i[uint64 uint64 pointer],
      evt_stream_native: %i[uint64 pointer],
      evt_stream_context: %i[uint64 pointer],
      evt_stream_query: %i[uint64 pointer],
      evt_stream_synchronize_for: %i[uint64 int64],
      evt_stream_wait_event: %i[uint64 uint64 uint32],
      evt_stream_wait_streams: %i[pointer size_t pointer size_t],
      evt_stream_delay: %i[uint64 int64],
      evt_stream_destroy: %i[uint64],
      evt_create: %i[uint64 uint32 pointer],
      evt_wrap: %i[uint64 uint64 uint32 pointer],
      evt_native: %i[uint64 pointer],
      evt_record_with_flags: %i[uint64 uint64 uint32],
      evt_synchronize_for: %i[uint64 int64],
      evt_synchronize_any: %i[pointer size_t int64 pointer],
      evt_synchronize_all: %i[pointer size_t int64],
      evt_timestamp_ns: %i[uint64 pointer],
      evt_ipc_export: %i[uint64 pointer],
      evt_ipc_open: %i[uint64 pointer pointer],
      evt_destroy: %i[uint64],
      evt_notifier_watch_stream: %i[uint64 uint64 uint64],
      evt_bench_create: %i[uint64 pointer pointer],
      evt_bench_next: %i[uint64 pointer],
      evt_bench_start: %i[uint64],
      evt_trace_begin: %i[uint64 uint64 string pointer],
      evt_trace_end: %i[uint64 uint64],
      evt_trace_count: %i[uint64 pointer],
      evt_trace_summary: %i[uint64 pointer size_t size_t pointer],
      evt_trace_read: %i[uint64 pointer pointer size_t size_t pointer],
      evt_trace_write: %i[uint64 string int64],
      evt_have_opencl: [],
      evt_use_opencl: [],
      evt_have_amd_blas: [],
      evt_have_amd_fft: [],
      evt_opencl_finish: []
    }.freeze

    LIBRARY = Library.load

    Library.function(LIBRARY, :evt_last_error, [], :string).attach(self, 'evt_last_error')
    QUICK.merge(BLOCKING).each do |name, arguments|
      function = Library.function(LIBRARY, name, arguments, :int32, blocking: BLOCKING.key?(name))
      function.attach(self, name.to_s)
    end

    # These wait only for another thread's call on the handle, which a finalizer cannot meet.
    %i[evt_stream_destroy evt_destroy].each do |name|
      Library.function(LIBRARY, name, BLOCKING[name], :int32).attach(self, "#{name}_unused")
    end
  end
  private_constant :Native
end
