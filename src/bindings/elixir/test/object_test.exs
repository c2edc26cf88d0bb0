defmodule GpuEvent.ObjectTest do
  use GpuEvent.Case

  test "devices and contexts describe themselves" do
    context = Context.open(backend())
    stream = Stream.new(context: context, priority: -1)
    assert %{name: <<_, _::binary>>, device: 0} = info = GpuEvent.device_info(backend())
    assert Context.info(Stream.context(stream)) == info
    assert GpuEvent.backend_info(backend()).device_count == GpuEvent.device_count(backend())
    assert_status(Context.open(backend(), 1000), :no_device)
  end

  test "streams wait for events and for each other", %{stream: source} do
    [first, second] = for _ <- 1..2, do: Stream.new(non_blocking: true)
    assert_status(Stream.wait_event(first, Event.event()), :not_recorded)
    assert Stream.wait_event(first, Event.event(), if_recorded: true) == first
    Gate.close(source)
    assert Stream.wait_event(first, mark(source)) == first
    assert Stream.wait_streams([second], [source]) == :ok
    assert Stream.query(source) == false
    assert_status(Event.synchronize_any([mark(first), mark(second)], 5), :timeout)
  end

  test "timestamps are on the system's monotonic clock", %{stream: stream} do
    now = fn -> :erlang.system_info(:os_monotonic_time_source)[:time] end
    before = now.()
    stamp = stream |> mark(5) |> Event.synchronize() |> Event.timestamp_ns()
    assert stamp in before..(now.() + 5_000_000)
  end

  test "the host has no native objects" do
    host = Context.open(:host)
    assert_status(Context.native(host), :unsupported)
    assert_status(Event.native(Event.event(context: host)), :unsupported)
    assert_status(Event.ipc_open(<<0::512>>, context: host), :unsupported)
  end

  @tag :cuda
  test "lent handles can be borrowed", %{stream: stream} do
    context = stream |> Stream.context() |> Context.native() |> Context.wrap()
    queue = Stream.wrap(Stream.native(stream), context: context)
    assert Stream.native(queue) == Stream.native(stream)
    owner = Event.event(context: context)
    borrowed = Event.wrap(Event.native(owner), context: context)
    gate = Gate.close(stream)
    assert Event.record(borrowed, stream: queue, external: true) == borrowed
    assert {Event.destroy(borrowed), Stream.destroy(queue)} == {:ok, :ok}
    assert Event.query(owner) == :pending
    Gate.open(gate)
    assert Event.synchronize(owner) == owner
    assert Stream.query(stream)
  end

  test "use after destroy is an error, and destroying twice is not", %{stream: stream} do
    {context, event, trace} = {Context.open(backend()), mark(stream), Trace.new()}

    for %module{} = object <- [context, stream, event, trace],
        _ <- 1..2,
        do: assert(module.destroy(object) == :ok)

    for result <- [
          Event.record(event),
          Event.queryIfComplete(event),
          Event.waitForCompletion(event),
          Event.record(Event.event(), stream: stream),
          Event.event(context: context),
          Stream.synchronize(stream),
          GpuEvent.watch(event),
          Trace.summary(trace)
        ],
        do: assert_status(result, :invalid_handle)
  end

  test "a reference that is not ours is refused, and the notifier lives on", %{stream: stream} do
    notifier = Process.whereis(GpuEvent.Notifier)
    assert_status(GpuEvent.watch(%Event{ref: make_ref()}), :invalid_handle)
    assert_status(GpuEvent.watch(%Event{ref: stream.ref}), :invalid_handle)
    assert_raise ArgumentError, fn -> GpuEvent.watch(%Event{ref: 1}) end
    assert Process.whereis(GpuEvent.Notifier) == notifier
  end

  test "a wrong argument raises and says what was expected", %{stream: stream} do
    for {call, expected} <- [
          {fn -> Event.record(Event.event(), stream: 0) end, "a GpuEvent.Stream"},
          {fn -> Event.record(stream) end, "a GpuEvent.Event"},
          {fn -> Event.record(Event.event(), steam: stream) end, "unknown keys"},
          {fn -> Event.event(flags: :fast) end, "one of [:default"},
          {fn -> Event.event(flags: 0x1_0000_0000) end, "an integer in"},
          {fn -> Event.ipc_open("short") end, "64 bytes"},
          {fn -> Stream.new(non_blocking: 1) end, "a boolean"},
          {fn -> Stream.set_name(stream, "cut\0short") end, "without NUL"},
          {fn -> Context.open(:metal) end, "one of [:auto"},
          {fn -> Trace.write(Trace.new(), "x", -1) end, "milliseconds"}
        ] do
      assert Exception.message(assert_raise(ArgumentError, call)) =~ expected
    end
  end

  test "each process gets its own failure's message" do
    fresh = Event.event()
    calls = [fn -> Event.synchronize(fresh) end, fn -> Event.event(flags: 0x4000) end]
    expected = Enum.map(calls, & &1.())
    results = Task.async_stream(1..200, fn _ -> Enum.map(calls, & &1.()) end, max_concurrency: 16)
    assert Enum.uniq(results) == [ok: expected]
  end

  test "the collector releases objects, whose children work on" do
    owner =
      Task.async(fn ->
        stream = Stream.new(context: Context.open(backend()))
        events = for _ <- 1..500, do: mark(stream)
        probes = [{:evt_stream_query, bits(stream)} | Enum.map(events, &{:evt_query, bits(&1)})]
        refute Enum.any?(probes, &released?/1)
        assert Event.synchronize_all(events) == :ok
        {probes, mark(stream, 5)}
      end)

    {probes, survivor} = Task.await(owner, 20_000)
    eventually(fn -> Enum.all?(probes, &released?/1) end)
    assert Event.synchronize(survivor) == survivor
  end

  # The NIF gives back the memory that it laid a list out in, here the handle's bits.
  defp bits(%{ref: ref}) do
    {:ok, functions} = GpuEvent.Loader.functions()
    {_, [<<bits::native-64>>], _} = GpuEvent.NIF.call_quick(functions.evt_version, [[ref]])
    bits
  end

  defp released?({query, bits}) do
    {:ok, functions} = GpuEvent.Loader.functions()
    true = GpuEvent.NIF.submit(:driver, :probe, functions[query], [bits, [0]])
    assert_receive {:probe, {status, _, _}}
    GpuEvent.Codec.name(:error, status) == :invalid_handle
  end
end
