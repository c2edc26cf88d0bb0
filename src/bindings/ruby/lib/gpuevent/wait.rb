# frozen_string_literal: true

require_relative 'notifier'

module GpuEvent
  # One wait that can be interrupted and that yields to a Fiber scheduler.
  #
  # Repeating a short library wait would jump to each newer record of an event. So a longer wait
  # puts a watch on the current record, and sleeps on the notifier's descriptor.
  class Wait
    BEFORE_WATCHING_NS = 100_000 # shorter work is not worth waking the notifier for
    UNINTERRUPTED_NS = 20_000_000 # the library's own wait returns sooner after the work ends

    # The block is the library's own wait: it takes nanoseconds and returns a status.
    def initialize(function, targets, timeout, any: false, &attempt)
      @function = function
      @targets = targets
      @timeout = timeout
      @any = any
      @attempt = attempt
      @limit = Values.timeout_ns(timeout)
      @deadline = now + @limit unless @limit == ABI::FOREVER
      @may_block_ns = Fiber.current_scheduler ? 0 : UNINTERRUPTED_NS
    end

    # Returns the index of the target that ended it, or nil if the library's own wait did.
    def call
      return Calls.check(@attempt.call(@limit)) if @limit.between?(0, @may_block_ns)
      return if ended_within?([BEFORE_WATCHING_NS, @may_block_ns].min)

      Notifier.borrow { |notifier| watch_with(notifier) }
    end

    private

    def now = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)

    def left_ns = @deadline && [@deadline - now, 0].max

    def ended_within?(nanoseconds)
      status = @attempt.call(nanoseconds)
      Calls.check(status) unless status == Calls::TIMEOUT
      status == Calls::OK
    end

    def watch_with(notifier)
      tags = []
      @done = []
      @watched = @targets.each_with_index.count do |target, index|
        notifier.watch(@function, target, tags) { |completion| note(index, completion) }
      end
      return if @may_block_ns.positive? && ended_within?([left_ns, @may_block_ns].compact.min)

      sleep_on(notifier)
    ensure
      Thread.handle_interrupt(Object => :never) { notifier.leave(tags) }
    end

    def note(index, completion)
      @done << index if completion
      @failure ||= completion.values.drop(1) if completion && completion[:status] != Calls::OK
      @wakeup&.signal
    end

    def over? = @failure || @done.size == @watched || (@any && !@done.empty?)

    def sleep_on(notifier)
      sleep_once(notifier) until over?
      raise failure_error(*@failure) if @failure

      @done.min
    end

    def sleep_once(notifier)
      seconds = left_ns&.fdiv(1e9)
      notifier.read(seconds) || doze(seconds)
      raise timeout_error if !over? && left_ns&.zero?
    end

    def doze(seconds)
      lock = Mutex.new.lock
      (@wakeup ||= ConditionVariable.new).wait(lock, seconds)
    ensure
      lock.unlock if lock&.owned? # Ruby 3.1 leaves it unlocked when a scheduler raises in the fiber
    end

    def timeout_error = Calls.error(Calls::TIMEOUT, "not done after #{@timeout} s; the work goes on")

    # A completion has no message, but asking again usually fails in the same way.
    def failure_error(status, driver_error)
      return Calls.last_error(status) if @attempt.call(0) == status

      name = ABI::STATUSES.fetch(status, status)
      Calls.error(status, "the wait ended with status #{name}", driver_error)
    end
  end
  private_constant :Wait
end
