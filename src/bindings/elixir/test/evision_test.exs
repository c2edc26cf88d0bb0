defmodule GpuEvent.EvisionTest do
  # Evision's calls, as its users write them.
  use GpuEvent.Case

  test "a pair of events times the default stream" do
    assert %Event{ref: ref} = start = Event.event()
    assert is_reference(ref)
    assert Event.record(start) == start
    Stream.delay(nil, 5)
    stop = Event.event(flags: 1) |> Event.record(nil) |> Event.waitForCompletion()
    assert Event.queryIfComplete(stop) == true
    assert Event.elapsedTime(start, stop) >= 4.9
    assert Event.elapsed_time(stop, start) == -Event.elapsedTime(start, stop)
  end

  test "a never-recorded event is complete, and waiting for it does nothing" do
    event = Event.event(nil)
    assert Event.queryIfComplete(event) == true
    assert Event.waitForCompletion(event) == event
    assert Event.query(event) == :unrecorded
    assert_status(Event.synchronize(event), :not_recorded)
    assert_status(Event.elapsedTime(event, event), :not_recorded)
  end

  test "a pending event is not complete", %{stream: stream} do
    start = mark(stream)
    Gate.close(stream)
    stop = Event.record(Event.event(), stream: stream)
    assert Event.queryIfComplete(stop) == false
    assert Event.query_if_complete(stop) == false
    assert_status(Event.elapsedTime(start, stop), :not_ready)
  end

  test "flags are integers, names or lists" do
    for flags <- [2, :disable_timing, [:blocking_sync, 2]] do
      event = Event.event(flags: flags) |> Event.record() |> Event.wait_for_completion()
      assert_status(Event.elapsedTime(event, event), :timing_disabled)
    end
  end

  test "a failure passes along a pipe" do
    failed = Event.event(flags: 0x4000)
    assert_status(failed, :invalid_argument)
    assert failed |> Event.record() |> Event.waitForCompletion() == failed
  end

  test "OCL's questions take named arguments, of which there are none" do
    for {evision, ours} <- [
          haveOpenCL: :have_opencl,
          useOpenCL: :use_opencl,
          haveAmdBlas: :have_amd_blas,
          haveAmdFft: :have_amd_fft
        ] do
      answer = apply(OCL, evision, [])
      assert answer in [false, OCL.haveOpenCL()]
      assert {apply(OCL, evision, [[]]), apply(OCL, ours, [])} == {answer, answer}
      assert_raise ArgumentError, fn -> apply(OCL, evision, [[bogus: 1]]) end
    end

    assert {OCL.finish(), OCL.finish([])} == {:ok, :ok}
    assert Map.from_struct(%OCL{}) == %{ref: nil}
  end

  test "OCL's switch is the node's" do
    usable = OCL.useOpenCL()
    on_exit(fn -> OCL.setUseOpenCL(true) end)
    assert OCL.setUseOpenCL(false) == :ok
    assert Task.await(Task.async(&OCL.useOpenCL/0)) == false
    assert OCL.setUseOpenCL(flag: true) == :ok
    assert OCL.useOpenCL() == usable
  end

  @tag :opencl
  test "OCL.finish drains the queues" do
    context = Context.open(:opencl)
    queue = Stream.new(context: context) |> Stream.delay(5)
    event = Event.record(Event.event(context: context), stream: queue)
    assert OCL.finish() == :ok
    assert Event.query(event) == :complete
    assert Stream.destroy(queue) == :ok
  end
end
