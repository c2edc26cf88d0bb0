# frozen_string_literal: true

module GpuEvent
  # A finished zone. Its begin and end are on Process::CLOCK_MONOTONIC, as is `queued_ns`, when the
  # host began it. Its source is :stream, :graph for one replay of a captured zone, or :kernel.
  Zone = Struct.new(:name, :id, :stream_name, :stream_id, :begin_ns, :end_ns, :duration_ms,
                    :tag, :queued_ns, :state, :source, keyword_init: true) do
    def initialize(tag: 0, queued_ns: 0, state: :finished, source: :stream, **) = super
  end

  # Its state is :running or :queued, or :unknown if a fault has hidden how far it got. Only a
  # running zone has a begin, and its age counts from there; any other's, from when it was queued.
  UnfinishedZone = Struct.new(:name, :id, :stream_name, :stream_id, :tag, :queued_ns, :state, :source,
                              :begin_ns, :age_ms, keyword_init: true)

  # The lead is from the host's begin to the GPU's: near zero, the GPU is waiting for the host. It
  # is NaN if all the zones were in graphs.
  ZoneStats = Struct.new(:name, :count, :total_ms, :min_ms, :max_ms, :median_ms, :p99_ms,
                         :median_lead_ms, keyword_init: true) do
    def initialize(median_lead_ms: Float::NAN, **) = super
  end

  # A pending zone has ended, and the GPU has not got there yet. A dropped one was refused, evicted,
  # failed or outrun. An overwritten one is in the summary, but not in the history any more. A
  # negative one's length was taken as 0. `dumps` is 1 once the dump has been tried.
  TraceCounts = Struct.new(:names, :open, :pending, :finished, :dropped, :overwritten,
                           :negative, :dumps, :dump_status, keyword_init: true) do
    def initialize(negative: 0, dumps: 0, dump_status: :OK, **) = super
  end
end
