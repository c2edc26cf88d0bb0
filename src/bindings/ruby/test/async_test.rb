# frozen_string_literal: true

require 'test_helper'

# Waits under the Async gem, where that is installed.
class AsyncTest < GpuEventTest
  WAITS = {
    event: ->(stream, timeout) { Event.new.record(stream).synchronize(timeout:) },
    stream: ->(stream, timeout) { stream.synchronize(timeout:) },
    any: ->(stream, timeout) { GpuEvent.synchronize_any([Event.new.record(stream)], timeout:) },
    all: ->(stream, timeout) { GpuEvent.synchronize_all([Event.new.record(stream)], timeout:) },
    time: ->(stream, timeout) { GpuEvent.time(stream, timeout:) { nil } }
  }.freeze

  def setup
    require 'async'
    needs_device
  rescue LoadError
    skip 'needs the async gem'
  end

  WAITS.each do |kind, wait|
    define_method("test_with_timeout_ends_a_wait_for_#{kind}") do
      holding = held
      in_async do |task|
        [nil, PATIENCE].each do |timeout|
          assert_raises(Async::TimeoutError) { task.with_timeout(0.01) { wait.call(holding, timeout) } }
        end
        assert_status(:TIMEOUT) { task.with_timeout(PATIENCE) { wait.call(holding, 0.01) } }
      end
      refute holding.query
    end
  end

  def test_with_timeout_ends_the_waits_for_a_context_and_a_trace
    assert_equal %w[false false false], run_ruby(<<~RUBY).split
      require 'async'
      require 'support/gate'
      stream = GpuEvent::Stream.new.delay(0).synchronize
      GpuEvent.zone('stuck', stream) { $gate = Gate.new(stream) }
      Async do |task|
        [-> { stream.context.synchronize(timeout: 20) }, -> { stream.context.synchronize },
         -> { GpuEvent.trace.write(File::NULL) }].each do |wait|
          task.with_timeout(0.02) { wait.call }
        rescue Async::TimeoutError
          puts stream.query
        end
        $gate.open
        exit!(0)
      end
    RUBY
  end

  def test_tasks_that_time_out_or_are_stopped_leave_the_others_waiting
    holding = held
    outcomes = in_async do |task|
      stopped = task.async { holding.synchronize }
      timed = [0.02, 0.01].map do |seconds|
        task.async { |own| times_out?(own, seconds) { holding.synchronize } }
      end
      patient = task.async { stream.delay(0.1).synchronize(timeout: PATIENCE).query }
      stopped.stop
      [*timed.map(&:wait), patient.wait]
    end
    assert_equal [true] * 3, outcomes
  end

  def test_tasks_keep_their_own_contexts
    needs_cuda
    context = Context.open
    seen = in_async do |task|
      inside = task.async { context.current { sleep(0.01).then { Cuda.out('cuCtxGetCurrent') } } }
      [Cuda.out('cuCtxGetCurrent'), inside.wait]
    end
    assert_equal [0, context.native], seen
    assert_equal context.native, Thread.new { context.current { Async { Cuda.out('cuCtxGetCurrent') }.wait } }.value
  end

  private

  def times_out?(task, seconds, &)
    task.with_timeout(seconds, &)
    false
  rescue Async::TimeoutError
    true
  end

  # A task whose value is an exception would raise it, so the value travels in an array.
  def in_async
    thread = Thread.new { Async { |task| [yield(task)] }.wait.first }
    (thread.join(PATIENCE / 2) || thread.kill.then { flunk 'the tasks are stuck' }).value
  end
end
