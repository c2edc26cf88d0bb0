# frozen_string_literal: true

require 'pathname'
require 'test_helper'

# What a trace that is left on needs: tags, the switch, what is unfinished, and zones that do no harm.
class TraceTest < GpuEventTest
  ONE_WARNING = /\Agpuevent: could not trace a zone.*\n\z/

  def setup = needs_device

  def teardown
    super
    @trace&.destroy
  end

  def test_a_forked_childs_own_trace_is_off_if_its_parents_was
    assert_equal 'false 0', run_ruby(<<~RUBY, { 'GPUEVENT_BACKEND' => 'host' })
      require 'gpuevent'
      GpuEvent.trace.enabled = false
      Process.wait(fork { GpuEvent.zone('work') { puts "\#{GpuEvent.trace.enabled?} \#{GpuEvent.trace.counts.open}" } })
    RUBY
  end

  def test_the_processs_own_trace_takes_options_at_first_and_a_forked_child_keeps_them
    Dir.mktmpdir do |dir|
      assert_equal %w[1 true refused], run_ruby(<<~RUBY, { 'GPUEVENT_BACKEND' => 'host' }).split
        require 'gpuevent'
        options = { stall: 0.01, dump: '#{dir}/stall.json' }
        own = GpuEvent.trace(**options)
        Process.wait(fork do
          GpuEvent.zone('stuck') { sleep 0.002 while GpuEvent.trace.counts.dumps.zero? }
          puts GpuEvent.trace.counts.dumps
        end)
        puts own.equal?(GpuEvent.trace(**options))
        GpuEvent.trace(label: 'late') rescue puts 'refused'
      RUBY
    end
  end

  def test_a_forked_child_that_changes_its_folder_dumps_where_its_parent_would
    Dir.mktmpdir do |dir|
      run_ruby(<<~RUBY, { 'GPUEVENT_BACKEND' => 'host' })
        require 'gpuevent'
        Dir.mkdir('#{dir}/other')
        Dir.chdir('#{dir}') { GpuEvent.trace(stall: 0, dump: 'stall.json') }
        Dir.chdir('#{dir}/other')
        Process.wait(fork { GpuEvent.zone('stuck') { sleep 0.002 while GpuEvent.trace.counts.dumps.zero? } })
      RUBY
      assert_path_exists "#{dir}/stall.json"
    end
  end

  def test_a_forked_child_that_cannot_dump_is_warned_and_traces_on
    output = run_ruby(<<~RUBY, { 'GPUEVENT_BACKEND' => 'host' })
      %w[gpuevent tmpdir].each { require _1 }
      Dir.mktmpdir { GpuEvent.trace(label: 'mine', stall: 30, dump: "\#{_1}/stall.json") }
      Process.wait(fork { 2.times { GpuEvent.zone('work') { puts GpuEvent.trace.info.label } } })
    RUBY
    assert_match(/\Agpuevent: .*no dump.*\nmine\nmine\z/, output)
  end

  def test_a_thread_that_is_ended_by_exit_can_still_write
    Dir.mktmpdir do |dir|
      assert_empty run_ruby(<<~RUBY, { 'GPUEVENT_BACKEND' => 'host' })
        require 'gpuevent'
        ready = Queue.new
        Thread.new do
          GpuEvent.zone('last') { (ready << true) && sleep }
        ensure
          GpuEvent.trace.write('#{dir}/trace.json')
        end
        ready.pop
      RUBY
      assert_includes File.read("#{dir}/trace.json"), '"last"'
    end
  end

  def test_a_write_waits_10_seconds_by_default
    limits = []
    values = GpuEvent.const_get(:Values)
    spy = TracePoint.new(:return) { limits << _1.return_value }
    made = trace
    spy.enable(target: values.method(:timeout_ns)) { made.write(File::NULL) }
    assert_equal [10_000_000_000], limits
  end

  def test_while_a_trace_is_off_no_zone_is_begun_outside_a_capture
    trace.enabled = false
    given = stream
    reached = []
    spy = TracePoint.new(:call) { reached << _1.binding.local_variable_get(:name) }
    spy.enable(target: GpuEvent.const_get(:ZoneGuard).instance_method(:open_zone)) do
      { 'zero' => 0, 'nil' => nil, 'given' => given }.each { |name, on| assert_equal 1, trace.zone(name, on) { 1 } }
    end
    assert_empty reached
  end

  def test_a_zone_keeps_its_tag_and_when_the_host_began_it
    before = now_ns
    trace.zone('request', stream, tag: (2**64) - 1, kernels: true) { nil }
    after = now_ns
    assert_equal([[(2**64) - 1, :finished, :stream]], history.map { [_1.tag, _1.state, _1.source] })
    assert_includes before..after, history[0].queued_ns
    assert_equal TraceCounts.new(names: 1, open: 0, pending: 0, finished: 1, dropped: 0, overwritten: 0), trace.counts
  end

  def test_the_processs_own_trace_takes_tags
    GpuEvent.zone('tagged', stream, tag: 9) { nil }
    assert_equal 9, history(GpuEvent.trace).find { _1.name == 'tagged' }.tag
  end

  def test_the_lead_shows_a_gpu_that_is_behind
    began = now
    trace.zone('behind', stream.delay(0.2)) { nil }
    least_ms = 190 - ((now - began) * 1000)
    assert_equal 1, history.size
    assert_operator trace.summary['behind'].median_lead_ms, :>, least_ms
  end

  def test_while_a_trace_is_off_its_zones_only_run_their_blocks
    assert_predicate trace.freeze, :enabled?
    trace.enabled = false
    refute_predicate trace, :enabled?
    assert_silent { assert_equal([1, 2], [trace.zone('off', stream) { 1 }, trace.zone("\0", stream) { 2 }]) }
    trace.enabled = true
    trace.zone('on', stream) { nil }
    assert_equal [['on'], 0], [history.map(&:name), trace.counts.dropped]
  end

  def test_a_reset_starts_the_summary_again_and_keeps_the_history
    trace.zone('warm-up', stream) { nil }
    assert_equal 1, history.size
    assert_empty trace.reset.summary
    trace.zone('step', stream) { nil }
    assert_equal [%w[warm-up step], ['step']], [history.map(&:name), trace.summary.keys]
  end

  def test_unfinished_zones_are_running_or_queued
    assert_empty trace.unfinished
    trace.zone('stuck', stream, tag: 7) { @gate = Gate.new(stream.synchronize(timeout: PATIENCE)) }
    trace.zone('next', stream) { nil }
    sleep 0.02
    stuck, queued = zones = trace.unfinished
    assert_equal([['stuck', :running, 7, :stream], ['next', :queued, 0, :stream]],
                 zones.map { [_1.name, _1.state, _1.tag, _1.source] })
    assert_in_delta stuck.queued_ns, stuck.begin_ns, PATIENCE * 1e9
    assert_nil queued.begin_ns
    assert_operator queued.age_ms, :>=, 19
  end

  def test_every_unfinished_zone_is_listed
    nest = ->(tag) { tag.zero? ? trace.unfinished : trace.zone('deep', stream, tag:) { nest.call(tag - 1) } }
    assert_equal [*1..260], nest.call(260).map(&:tag).sort
  end

  def test_a_stall_writes_the_dump
    Dir.mktmpdir do |dir|
      @trace = Trace.create(stall: 0.05, dump: Pathname(dir) / 'stall.json')
      began = now
      trace.zone('stuck', stream) { eventually { trace.counts.dumps == 1 } }
      assert_operator now - began, :>=, 0.05
      assert_equal :OK, trace.counts.dump_status
      assert_includes File.read("#{dir}/stall.json"), '"name":"stuck"'
    end
  end

  def test_a_dump_that_fails_gives_its_status
    @trace = Dir.mktmpdir { Trace.create(stall: 0, dump: "#{_1}/stall.json") }
    trace.zone('stuck', stream) { eventually { trace.counts.dumps == 1 } }
    assert_equal :IO, trace.counts.dump_status
  end

  def test_options_that_could_give_no_dump_are_refused
    assert_status(:INVALID_ARGUMENT) { Trace.create(stall: 1) }
    assert_status(:IO) { Trace.create(dump: "#{ROOT}/missing/stall.json") }
    assert_includes assert_raises(ArgumentError) { Trace.create(stall: -1) }.message, 'stall'
    assert_equal 0, Trace.create(stall: Float::INFINITY) { _1.counts.dumps }
  end

  def test_only_a_trace_that_survives_faults_names_the_zone_at_fault
    needs_cuda
    assert_equal ['running queued', 'unknown unknown'], run_ruby(<<~RUBY).lines(chomp: true)
      require 'support/gate'
      stream = GpuEvent::Stream.create(:NON_BLOCKING)
      traces = [true, false].map { GpuEvent::Trace.create(survive_faults: _1) }
      in_both = ->(name, &work) { traces[0].zone(name, stream) { traces[1].zone(name, stream, &work) } }
      in_both.call('loads kernels') { stream.delay(0) }
      stream.synchronize
      sleep 0.002 until traces.all? { _1.counts.pending.zero? }
      stream.context.current do
        ptx = ".version 7.0\\n.target sm_50\\n.address_size 64\\n.visible .entry fault() { trap; }"
        kernel = Cuda.out('cuModuleGetFunction', Cuda.out('cuModuleLoadData', ptx), 'fault')
        gate = Gate.new(stream)
        in_both.call('bad') { Cuda.call('cuLaunchKernel', kernel, *[1] * 6, 0, stream.native, 0, 0) }
        in_both.call('next') { nil }
        gate.open
      end
      begin
        stream.synchronize
      rescue GpuEvent::Error
        traces.each { |trace| puts trace.unfinished.map(&:state).join(' ') }
      end
    RUBY
  end

  def test_a_captured_zone_and_its_kernels_are_timed_at_each_replay
    needs_cuda
    replay(3) { trace.zone('layer', stream, tag: 5, kernels: true) { 2.times { stream.delay(0.001) } } }
    assert_equal({ [:graph, 5] => 3, [:kernel, 5] => 6 }, history.map { [_1.source, _1.tag] }.tally)
    assert_operator trace.summary['layer'].min_ms, :>, 1.9
    assert_predicate trace.summary['layer'].median_lead_ms, :nan?
  end

  def test_a_graph_has_the_same_shape_whether_the_trace_is_on_or_off
    needs_cuda
    on, off = [true, false].map do |enabled|
      trace.enabled = enabled
      graph = replay(0) { trace.zone('layer', stream) { stream.delay(0) } }
      FFI::MemoryPointer.new(:uint64).tap { Cuda.call('cuGraphGetNodes', graph, 0, _1) }.read_uint64
    end
    assert_operator on, :>, 1
    assert_equal on, off
  end

  def test_bad_zones_run_their_blocks_and_are_counted_and_warned_of_once
    destroyed = Stream.create.tap(&:destroy)
    bad = [['x' * 256, stream], ["cut\0short", stream], [nil, stream], ["\x81".dup.force_encoding('EUC-JP'), stream],
           ['x', 1234], ['x', BasicObject.new], ['x', destroyed], ['x', stream, -1], ['x', stream, 'id']]
    assert_output('', ONE_WARNING) do
      bad.each { |name, on, tag = 0| assert_equal :ran, trace.zone(name, on, tag:) { :ran } }
    end
    assert_equal [bad.size, 0, []], [trace.counts.dropped, trace.counts.open, history]
    assert_output('', /null byte/) { Trace.create { |other| other.zone("\0") { nil } } }
  end

  def test_a_zone_past_the_limit_on_names_runs_its_block
    limit = GpuEvent.const_get(:ABI)::MAX_TRACE_NAMES
    Stream.create(context: Context.open(:host)) do |queue|
      names = Array.new(limit + 2) { "name #{_1}" }
      assert_output('', ONE_WARNING) { assert_equal(names, names.map { |name| trace.zone(name, queue) { name } }) }
    end
    assert_equal [limit, 2], [trace.counts.names, trace.counts.dropped]
  end

  def test_an_eviction_is_counted_and_warned_of_once
    @trace = Trace.create(in_flight_zones: 4)
    nest = ->(depth) { depth.zero? ? :ran : trace.zone('crowd', stream) { nest.call(depth - 1) } }
    assert_output('', ONE_WARNING) { assert_equal :ran, nest.call(6) }
    assert_equal 2, trace.counts.dropped
  end

  def test_a_destroyed_trace_still_runs_blocks
    trace.destroy
    assert_output('', ONE_WARNING) { assert_equal %i[ran ran], Array.new(2) { trace.zone('late') { :ran } } }
    %i[reset unfinished].each { |call| assert_raises(DestroyedError) { trace.public_send(call) } }
  end

  def test_a_warning_that_raises_does_not_reach_the_program
    assert_equal "ran\n1", run_ruby(<<~RUBY)
      require 'gpuevent'
      def Warning.warn(message, **) = raise(message)
      GpuEvent.zone(nil) { puts 'ran' }
      puts GpuEvent.trace.counts.dropped
    RUBY
  end

  private

  def trace = @trace ||= Trace.create

  def now_ns = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)

  def history(of = trace)
    eventually { of.counts.pending.zero? }
    of.read.first
  end

  # Captures what the block queues on the stream, and runs that to its end so many times. Gives the graph.
  def replay(times)
    stream.context.current do
      Cuda.call('cuStreamBeginCapture_v2', stream.native, 0)
      yield
      Cuda.call('cuStreamEndCapture', stream.native, graph = FFI::MemoryPointer.new(:uint64))
      runnable = Cuda.out('cuGraphInstantiateWithFlags', graph.read_uint64, 0)
      times.times { Cuda.call('cuGraphLaunch', runnable, stream.native) }
      stream.synchronize(timeout: PATIENCE)
      graph.read_uint64
    end
  end
end
