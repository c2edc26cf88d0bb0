# frozen_string_literal: true

require_relative 'calls'
require_relative 'values'

module GpuEvent
  # Opens and ends one trace's zones, and keeps their failures from the program: the library counts
  # them, and the first is warned of.
  class ZoneGuard
    # An exception from another thread would be taken for the zone's own, or leave the zone open.
    NO_INTERRUPTS = { Object => :never }.freeze

    def initialize(trace)
      @trace = trace # the library refuses this handle once the trace is destroyed
      @warning_due = [true] # of several threads, only one can pop it
    end

    # Even a trace that is off wants a zone on a stream that is being captured.
    def wanted?(stream)
      Native.evt_trace_wants_zone(@trace, Values.stream(stream)) == 1
    rescue StandardError
      true # the zone then deals with the bad stream
    end

    def around(name, stream, tag, kernels)
      id = nil
      Thread.handle_interrupt(NO_INTERRUPTS) { id = open_zone(name, stream, tag, kernels) }
      yield
    ensure
      Thread.handle_interrupt(NO_INTERRUPTS) { report(Native.evt_trace_end(@trace, id)) } if id
    end

    private

    def open_zone(name, stream, tag, kernels)
      id = FFI::Buffer.new(8)
      arguments = [Values.stream(stream), Values.text(name), Values.integer('tag', tag, Values::UINT64)]
    rescue StandardError => e
      # A begin with no name is counted as dropped, unless the trace is off.
      warn_once(e) unless Native.evt_trace_begin(@trace, 0, nil, id) == Calls::OK
      nil
    else
      report(Native.evt_trace_begin_tagged(@trace, *arguments, kernels ? ABI::ZONE_KERNELS : 0, id))
      id.read_uint64.nonzero?
    end

    def report(status)
      warn_once(Calls.last_error(status)) unless status == Calls::OK
    end

    def warn_once(error)
      return unless @warning_due.pop

      Warnings.give "could not trace a zone (a trace warns once; see counts.dropped): #{error.message}"
    end
  end
  private_constant :ZoneGuard
end
