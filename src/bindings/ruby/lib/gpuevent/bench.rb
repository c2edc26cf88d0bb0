# frozen_string_literal: true

require_relative 'handle'

# How long GPU work takes.
module GpuEvent
  # `applied` is of :gate, :calibration and :flush. `warnings` is of :drift, :noise, :gate_opened
  # and :no_work (is the work on another stream?). The low and high medians bound its 95% interval.
  BenchResult = Struct.new(
    :median_ms, :median_low_ms, :median_high_ms, :mean_ms, :min_ms, :max_ms, :q1_ms, :q3_ms,
    :p99_ms, :raw_median_ms, :offset_ms, :count, :samples_ms, :applied, :warnings, :stop_reason,
    keyword_init: true
  ) do
    def to_s
      scale, unit = median_ms < 1 ? [1000, 'us'] : [1, 'ms']
      median, low, high = [median_ms, median_low_ms, median_high_ms].map { format('%.3f', _1 * scale) }
      notes = { applied:, warnings: }.filter_map { |k, v| "#{k}: #{v.join(', ')}" if v.any? }
      ["median #{median} #{unit} (95%: #{low} to #{high}), #{count} samples", *notes].join('; ')
    end

    def inspect = "#<#{self.class} #{self}>"

    def pretty_print(printer) = printer.text(inspect)
  end

  # One run of the library's bench loop.
  class Bench < Handle
    FLUSHES = { read: 0, write: ABI::BENCH[:flush_by_writing] }.freeze

    class << self
      def measure(stream, setup, options, &work)
        make(->(bench) { bench.run(setup, work) }) do |out|
          Native.evt_bench_create(Values.stream(stream), options, out)
        end
      end

      def flags(flush, **switches)
        switches.sum(Values.choice('flush', flush, FLUSHES)) { |name, on| on ? ABI::BENCH[name] : 0 }
      end

      def limits(warmup_runs: nil, min_samples: nil, max_samples: nil, max_time: nil, timeout: nil,
                 target_noise: nil)
        counts = { warmup_runs:, min_samples:, max_samples: }
        { **counts.to_h { |name, value| [name, Values.count_or_default(name, value)] },
          max_time_ns: time_or_default('max_time', max_time),
          timeout_ns: time_or_default('timeout', timeout), target_noise: target_noise || 0 }
      end

      private

      # To the library, 0 means the default.
      def time_or_default(name, seconds) = seconds ? Values.timeout_ns(seconds, name).nonzero? || 1 : 0

      def release(handle) = Native.evt_bench_destroy(handle)
    end

    def run(setup, work)
      until Calls.out(:int32) { Native.evt_bench_next(handle, _1) }.zero?
        setup&.call
        Calls.check(Native.evt_bench_start(handle)) if setup
        work.call
      end
      result
    end

    private

    def result
      stats = Calls.filled(ABI::BenchStats) { Native.evt_bench_result(handle, _1) }
      Values.record(BenchResult, stats, samples_ms: samples(stats[:count]),
                                        applied: names(stats[:applied], ABI::APPLIED),
                                        warnings: names(stats[:warnings], ABI::WARNING),
                                        stop_reason: ABI::STOP.key(stats[:stop_reason]))
    end

    def samples(capacity)
      memory = FFI::MemoryPointer.new(:double, capacity)
      count = Calls.out(:size_t) { Native.evt_bench_samples(handle, memory, capacity, _1) }
      memory.read_array_of_double(count).freeze
    end

    def names(bits, family) = family.select { |_, bit| bits.anybits?(bit) }.keys.freeze
  end
  private_constant :Bench

  # Times the work that the block queues on the stream, and returns a BenchResult.
  #
  # `cold` flushes the L2 cache before each sample by reading; `flush: :write` does so by writing,
  # and implies `cold`. `setup` is called untimed before each run. Turn `gate` off if the block waits
  # for the GPU. The limits are `warmup_runs`, `min_samples`, `max_samples`, `max_time` (for the
  # sampling), `timeout` (for one run) and `target_noise` (the share of the median within which its
  # interval must lie to stop early).
  def self.bench(stream = 0, cold: false, setup: nil, flush: :read, gate: true, calibrate: true,
                 **limits, &work)
    raise ArgumentError, 'bench needs a block' unless work

    flags = Bench.flags(flush, cold:, manual_start: setup, no_gate: !gate, no_calibration: !calibrate)
    options = Calls.sized(ABI::BenchOptions, flags:, **Bench.limits(**limits))
    Bench.measure(stream, setup, options, &work)
  end
end
