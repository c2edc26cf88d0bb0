defmodule GpuEvent.ContextTest do
  use GpuEvent.Case

  @tag :cuda
  test "a record and a watch cover every stream", %{stream: stream} do
    context = Stream.context(stream)
    gate = Gate.close(stream)
    event = Event.record(Event.event(), context: context)
    ref = GpuEvent.watch(context)
    assert Event.query(event) == :pending
    refute_receive {:gpuevent, ^ref, _}, 5
    Gate.open(gate)
    assert_receive {:gpuevent, ^ref, :ok}
    assert Stream.query(stream)
    assert Event.synchronize(event) == event
  end

  test "a wait times out, and leaves no watch", %{stream: stream} do
    Gate.close(stream)
    for ms <- [0, 5], do: assert_status(Context.synchronize(Stream.context(stream), ms), :timeout)
    eventually(fn -> watch_count() == 0 end)
    refute_received _
  end

  test "waits without a timeout hold no dirty scheduler", %{stream: stream} do
    Gate.close(stream)
    context = Stream.context(stream)
    count = 2 * :erlang.system_info(:dirty_io_schedulers)
    waits = for _ <- 1..count, do: Task.async(Context, :synchronize, [context])
    eventually(fn -> watch_count() == count end)
    for wait <- waits, do: assert(Task.shutdown(wait, :brutal_kill) == nil)
    eventually(fn -> watch_count() == 0 end)
  end

  # On a node of its own, since other tests leave long delays on the host's context.
  test "a wait ends with the work, and a time covers it" do
    output =
      run_node("""
      stream = Stream.new(non_blocking: true) |> Stream.delay(50)
      %Context{} = context = stream |> Stream.context() |> Context.synchronize(10_000)
      true = Stream.query(stream)

      # The wait puts the start behind us, however late the device stamps it.
      IO.write(Context.time(context, fn -> Context.synchronize(context); Stream.delay(stream, 20) end))
      """)

    assert String.to_float(output) > 19.9
  end

  test "a context of another backend needs no driver" do
    code = "%Context{} = Context.synchronize(Context.open(:host), 10_000); IO.write(:done)"
    env = [{"GPUEVENT_BACKEND", nil}, {"GPUEVENT_CUDA_LIBRARY", "/no.so"}]
    assert run_node(code, env) == "done"
  end

  @tag :test_driver
  test "before CUDA 12.5 only a wait without a timeout works" do
    code = """
    stream = Stream.new(non_blocking: true) |> Stream.delay(50)
    context = stream |> Stream.context() |> Context.synchronize()
    IO.inspect({Stream.query(stream), GpuEvent.status(Context.synchronize(context, 5))})
    """

    assert run_node(code, [{"FAKE_CUDA_VERSION", "12040"}]) == "{true, :unsupported}\n"
  end

  @tag :cuda
  test "the default is set and cleared" do
    on_exit(&Context.clear_default/0)
    assert Context.open(:host) |> Context.set_default() |> Context.destroy() == :ok
    assert backend() == :host
    assert Context.clear_default() == :ok
    assert backend() == :cuda
  end

  test "misuse is refused", %{stream: stream} do
    {context, event} = {Stream.context(stream), Event.event()}

    for opts <- [[stream: stream], [external: true]] do
      assert_raise ArgumentError, fn -> Event.record(event, [context: context] ++ opts) end
    end

    Context.destroy(context)
    assert_status(Event.record(event, context: context), :invalid_handle)
    assert_status(Context.synchronize(context, 5), :invalid_handle)
    assert_status(Context.time(context, fn -> flunk("it ran") end), :invalid_handle)
    assert_status(Context.set_default(context), :invalid_handle)
    assert_status(GpuEvent.watch(context), :invalid_handle)
  end
end
