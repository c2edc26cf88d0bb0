# frozen_string_literal: true

require_relative 'handle'

# Named zones on a GPU timeline.
module GpuEvent
  # A finished zone. Its begin and end are on Process::CLOCK_MONOTONIC.
  Zone = Struct.new(:name, :id, :stream_name, :stream_id, :begin_ns, :end_ns, :duration_ms,
                    keyword_init: true)
  ZoneStats = Struct.new(:name, :count, :total_ms, :min_ms, :max_ms, :median_ms, :p99_ms,
                         keyword_init: true)
  # A pending zone has ended, and the GPU has not got there yet. A dropped one was evicted or
  # failed. An overwritten one is in the summary, but not in the history any more.
  TraceCounts = Struct.new(:names, :open, :pending, :finished, :dropped, :overwritten,
                           keyword_init: true)

  # Collects zones in bounded memory.
  class Trace < Handle
    BATCH = 256
    private_constant :BATCH

    class << self
      # `label` names the process in the file.
      def create(label: nil, history_zones: nil, in_flight_zones: nil, &block)
        sizes = { history_zones:, in_flight_zones: }.to_h { |name, size| [name, Values.count_or_default(name, size)] }
        text = label && FFI::MemoryPointer.from_string(Values.text(label))
        options = Calls.sized(ABI::TraceOptions, label: text, **sizes)
        make(block) { |out| Native.evt_trace_create(options, out) }
      end

      private

      def release(handle) = Native.evt_trace_destroy(handle)
    end

    # Times the work that the block queues on the stream, without waiting for it. Returns the
    # block's value.
    def zone(name, stream = 0)
      trace = handle
      id = Calls.out(:uint64) { Native.evt_trace_begin(trace, Values.stream(stream), Values.text(name), _1) }
      begin
        value = yield
      ensure
        status = Native.evt_trace_end(trace, id)
      end
      # Checked only now, so as not to hide the block's exception. #counts reports an eviction.
      Calls.check(status) unless status == Calls::CANCELLED
      value
    end

    def counts
      Values.record(TraceCounts, Calls.filled(ABI::TraceCounts) { Native.evt_trace_count(handle, _1) })
    end

    # The ZoneStats of all finished zones, by name, in order of first use.
    def summary
      stride = ABI::ZoneStats.size
      capacity = Calls.out(:size_t) { Native.evt_trace_summary(handle, nil, stride, 0, _1) }
      return {} if capacity.zero?

      rows = Calls.rows(ABI::ZoneStats, capacity) do |memory, count|
        Native.evt_trace_summary(handle, memory, stride, capacity, count)
      end
      rows.map { Values.record(ZoneStats, _1) }.to_h { [_1.name, _1] }
    end

    # The zones that finished since the cursor, and the cursor for the next call.
    def read(cursor = 0)
      position = FFI::MemoryPointer.new(:uint64)
      position.write_uint64(Values.integer('cursor', cursor, Values::UINT64))
      last = counts.finished # so that a busy trace cannot keep this loop going
      zones = []
      loop do
        zones.concat(batch = read_batch(position))
        return [zones, position.read_uint64] if batch.size < BATCH || position.read_uint64 >= last
      end
    end

    # Writes Chrome trace JSON, after waiting up to the timeout for the zones ended so far.
    def write(path, timeout: nil)
      arguments = [handle, File.path(path), Values.timeout_ns(timeout)]
      Calls.aside { Native.evt_trace_write(*arguments) }
      self
    end

    private

    def read_batch(position)
      rows = Calls.rows(ABI::Zone, BATCH) do |memory, count|
        Native.evt_trace_read(handle, position, memory, ABI::Zone.size, BATCH, count)
      end
      rows.map { Values.record(Zone, _1) }
    end
  end

  @traces = {}
  @traces_lock = Mutex.new

  # This process's own Trace, made at first use. A forked child gets a new one.
  def self.trace
    @traces[Process.pid] || @traces_lock.synchronize { @traces[Process.pid] ||= Trace.create }
  end

  # A zone in ::trace.
  def self.zone(name, stream = 0, &) = trace.zone(name, stream, &)
end
