# frozen_string_literal: true

require_relative 'handle'
require_relative 'records'
require_relative 'subscription'
require_relative 'zone_guard'

# Named zones on a GPU timeline.
module GpuEvent
  # Collects zones in bounded memory.
  class Trace < Handle
    BATCH = 256
    private_constant :BATCH

    class << self
      # `label` names the process in the file. The file is written to `dump` whenever a zone has
      # run for `stall` seconds or the device faults. With `survive_faults`, zones outside graphs too
      # are exact after a fault.
      def create(label: nil, history_zones: nil, in_flight_zones: nil, stall: nil, dump: nil,
                 survive_faults: false, &block)
        sizes = { history_zones:, in_flight_zones: }.to_h { |name, size| [name, Values.count_or_default(name, size)] }
        text = label && FFI::MemoryPointer.from_string(Values.text(label))
        options = Calls.sized(ABI::TraceOptions, label: text, **sizes, **recorder_fields(stall, dump, survive_faults))
        make(block) { |out| Native.evt_trace_create(options, out) }
      end

      def new(...) = create(...)

      # Reads a trace of another process, which may be stuck or stopped, and may end meanwhile. A
      # process's traces are numbered from 0. The result can only be read.
      def attach(pid, index = 0, &block)
        arguments = [Values.int32('pid', pid), Values.integer('index', index, Values::UINT64)]
        make(block) { |out| Native.evt_trace_attach(*arguments, out) }
      end

      private

      def recorder_fields(stall, dump, survive_faults)
        limit = Values.timeout_ns(stall, 'stall')
        { stall_ns: limit == ABI::FOREVER ? 0 : [limit, 1].max, # to the library, 0 is never
          dump_path: dump && FFI::MemoryPointer.from_string(File.path(dump)),
          flags: survive_faults ? ABI::TRACE_SURVIVE_FAULTS : 0 }
      end

      def release(handle) = Native.evt_trace_destroy(handle)
    end

    def initialize(handle)
      super
      @guard = ZoneGuard.new(handle)
      @switch = { on: true } # not frozen when the trace is
      @subscriptions = []
    end

    # Its subscriptions get the zones that have finished, and stop.
    def destroy
      @subscriptions.dup.each(&:stop)
      nil
    ensure
      super
    end

    # Times the work that the block queues on the stream, without waiting for it, and returns the
    # block's value. In a graph capture it times each replay, and with `kernels` each kernel too.
    # It never raises: what cannot be traced is counted as dropped, and warned of once.
    def zone(name, stream = 0, tag: 0, kernels: false, &block)
      return yield unless @switch[:on] || @guard.wanted?(stream)

      @guard.around(name, stream, tag, kernels, &block)
    end

    # Calls the block with each Zone that finishes from now on, on a thread that looks for them every
    # `interval` seconds. Returns the Subscription.
    def on_zone(interval: 0.1, &block)
      raise ArgumentError, 'on_zone needs a block' unless block

      @subscriptions.reject!(&:stopped?)
      Subscription.__send__(:new, self, interval, block).tap { @subscriptions << _1 }
    end

    def enabled? = @switch[:on]

    # While it is off, zones only run their blocks, and replays are ignored.
    def enabled=(on)
      Calls.check(Native.evt_trace_set_enabled(handle, on ? 1 : 0))
      @switch[:on] = on ? true : false
    end

    # Starts the summary again. The history, cursors and counts go on.
    def reset
      Calls.check(Native.evt_trace_reset(handle))
      self
    end

    def counts = Records.trace_counts(Calls.filled(ABI::TraceCounts) { Native.evt_trace_count(handle, _1) })

    # Whose trace it is, what has become of that process, and how old the knowledge is.
    def info = Records.trace_info(Calls.filled(ABI::TraceInfo) { Native.evt_trace_describe(handle, _1) })

    # One screen for people: where the time went, and what each stream is in.
    def report = report_within(8192)

    # The zones that the GPU is in or has yet to reach, oldest first.
    def unfinished = unfinished_rows(BATCH).map { Records.unfinished_zone(_1) }

    # The ZoneStats of all finished zones, by name, in order of first use.
    def summary
      stride = ABI::ZoneStats.size
      capacity = Calls.out(:size_t) { Native.evt_trace_summary(handle, nil, stride, 0, _1) }
      return {} if capacity.zero?

      rows = Calls.rows(ABI::ZoneStats, capacity) do |memory, count|
        Native.evt_trace_summary(handle, memory, stride, capacity, count)
      end
      rows.map { Records.zone_stats(_1) }.to_h { [_1.name, _1] }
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

    # Writes Chrome trace JSON, after waiting up to the timeout for the zones ended so far. With nil
    # it waits for as long as they take.
    def write(path, timeout: 10)
      arguments = [handle, File.path(path), Values.timeout_ns(timeout)]
      Calls.aside { Native.evt_trace_write(*arguments) }
      self
    end

    private

    def report_within(capacity)
      text = FFI::MemoryPointer.new(capacity)
      length = Calls.out(:size_t) { Native.evt_trace_report(handle, text, capacity, _1) }
      length < capacity ? text.read_bytes(length).force_encoding(Encoding::UTF_8) : report_within(length * 2)
    end

    def read_batch(position)
      rows = Calls.rows(ABI::Zone, BATCH) do |memory, count|
        Native.evt_trace_read(handle, position, memory, ABI::Zone.size, BATCH, count)
      end
      rows.map { Records.zone(_1) }
    end

    # A count taken first could be stale by the second call, so this asks until there is room to spare.
    def unfinished_rows(capacity)
      rows = Calls.rows(ABI::Zone, capacity) do |memory, count|
        Native.evt_trace_unfinished(handle, memory, ABI::Zone.size, capacity, count)
      end
      rows.size < capacity ? rows : unfinished_rows(capacity * 4)
    end
  end

  @traces = {} # by process id
  @trace_options = {} # as they were given
  @child_options = {} # the same, for a forked child, which may have changed its folder

  # This process's own Trace. The first call makes it, and can be given the options of Trace.new. A
  # forked child gets a new one with the same options, which is off if its parent's was.
  def self.trace(**options)
    own = @traces[Process.pid] || make_trace(options)
    return own if options.empty? || options == @trace_options

    raise ArgumentError, 'GpuEvent.trace has been made with other options; give them before its first use'
  end

  # Takes no lock, so that it works in a `trap` block. If threads race, the first one's trace stays.
  def self.make_trace(options)
    made = options.empty? ? trace_like_parents : Trace.create(**options)
    made.enabled = false if @traces.values.last&.enabled? == false
    kept = @traces.merge!(Process.pid => made) { |_, first, _| first }[Process.pid]
    kept.equal?(made) ? keep_options(options) : made.destroy
    kept
  end

  def self.keep_options(options)
    return if options.empty?

    @trace_options = options
    @child_options = options.merge(dump: options[:dump] && File.absolute_path(options[:dump]))
  end

  # A child may have lost the right to write the dump, and its zones must not raise for that.
  def self.trace_like_parents
    Trace.create(**@child_options)
  rescue Error => e
    raise unless e.status == :IO

    Warnings.give "this process's trace writes no dump: #{e.message}"
    Trace.create(**@child_options.except(:stall, :dump))
  end
  private_class_method :make_trace, :keep_options, :trace_like_parents

  # A zone in ::trace.
  def self.zone(name, stream = 0, tag: 0, kernels: false, &block) = trace.zone(name, stream, tag:, kernels:, &block)
end
