# frozen_string_literal: true

require 'io/wait'
require_relative 'handle'

module GpuEvent
  # The library's notifier: completions through a descriptor. It serves one wait at a time, or all
  # the fibers of one scheduler, of which one reads the descriptor and wakes the others.
  class Notifier < Handle
    BATCH = 256
    MAX_IDLE = 4

    # Kept between waits, since the library's thread ends with its last notifier.
    @idle = []

    class << self
      def borrow
        scheduler = Fiber.current_scheduler
        return yield(shared_by(scheduler)) if scheduler

        notifier = take
        begin
          yield notifier
        ensure
          @idle.size < MAX_IDLE ? @idle.push(notifier) : notifier.destroy
        end
      end

      private

      def take
        while (notifier = @idle.pop)
          return notifier unless notifier.from_parent?
        end
        make { |out| Native.evt_notifier_create(out) }
      end

      def shared_by(scheduler)
        owner, notifier = Thread.current.thread_variable_get(:gpuevent_notifier)
        return notifier if owner.equal?(scheduler) && !notifier.from_parent?

        take.tap { Thread.current.thread_variable_set(:gpuevent_notifier, [scheduler, _1]) }
      end

      def release(handle) = Native.evt_notifier_destroy(handle)
    end

    def initialize(handle)
      super
      @io = IO.for_fd(Calls.out(:int32) { Native.evt_notifier_fd(handle, _1) }, autoclose: false)
      @batch = FFI::MemoryPointer.new(ABI::Completion, BATCH)
      @pid = Process.pid
      @watches = {}
      @last_tag = 0
      @reading = false
    end

    def from_parent? = @pid != Process.pid

    # Adds the new watch's tag to `tags` first, so that no interrupt can leave it untracked.
    # Returns false if the target is an event that was never recorded.
    def watch(function, target, tags, &on_completion)
      tags << (tag = @last_tag += 1)
      status = Native.public_send(function, handle, target, tag)
      Calls.check(Calls.unless_unrecorded(status))
      @watches[tag] = on_completion if status == Calls::OK
      status == Calls::OK
    end

    # Sleeps until a completion comes, and hands it out. False at once if another fiber is doing so.
    def read(seconds)
      return false if @reading

      begin
        @reading = true
        Thread.handle_interrupt(Object => :never) { deliver } if readable_within?(seconds)
        true
      ensure
        @reading = false
      end
    end

    # Ends these watches. If nobody is reading, another watch's block is called with nil to take over.
    def leave(tags)
      tags.each do |tag|
        @watches.delete(tag)
        Native.evt_notifier_cancel(handle, tag)
      end
      return if @reading

      deliver
      @watches.first&.last&.call(nil)
    end

    private

    # Before 2.6.4, Async takes a task's `with_timeout` for the end of `wait_readable`, and swallows
    # the exception. It does raise it in a task that waits for another, so a child task reads.
    def readable_within?(seconds)
      task = old_async_task
      return @io.wait_readable(seconds) unless task

      (reader = task.async { @io.wait_readable(seconds) }).wait
    ensure
      reader&.stop
    end

    def old_async_task
      return unless Fiber.current_scheduler && defined?(::Async::VERSION) && defined?(::Async::Task)

      ::Async::Task.current? if (::Async::VERSION.split('.').map(&:to_i) <=> [2, 6, 4]).negative?
    end

    def deliver
      loop do
        completions = Calls.rows(ABI::Completion, BATCH, @batch) do |rows, count|
          Native.evt_notifier_drain(handle, rows, BATCH, count)
        end
        completions.each { |completion| @watches.delete(completion[:tag])&.call(completion) }
        break if completions.size < BATCH
      end
    end
  end
  private_constant :Notifier
end
