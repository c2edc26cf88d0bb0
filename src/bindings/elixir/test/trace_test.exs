defmodule GpuEvent.TraceTest do
  # What a trace that is left on needs: tags, the switch, what is unfinished, and harmless zones.
  use GpuEvent.Case
  import ExUnit.CaptureLog
  alias GpuEvent.Driver

  setup do
    %{trace: Trace.new()}
  end

  test "a zone keeps its tag and when the host began it", %{trace: trace, stream: stream} do
    tag = 0xFFFF_FFFF_FFFF_FFFF
    add_zone(trace, "first", stream: stream)
    add_zone(trace, "request", stream: stream, tag: tag, kernels: true)
    assert [%{tag: 0} = first, request] = history(trace)
    assert %{tag: ^tag, state: :finished, source: :stream} = request
    assert first.queued_ns < request.queued_ns
    assert_in_delta request.queued_ns, request.begin_ns, 10.0e9
    assert %{negative: 0, dumps: 0, dump_status: :ok} = Trace.counts(trace)
  end

  test "a supervised trace goes by its name, and ends with its process", %{stream: stream} do
    owner = start_supervised!({Trace, name: :supervised, label: "mine"})
    start_supervised!({Trace, name: :another})
    add_zone(:supervised, "step", stream: stream)
    assert [%{name: "step"}] = history(:supervised)
    assert [%{name: "step", count: 1}] = Trace.summary(:supervised)
    assert %{label: "mine"} = Trace.info(:supervised)
    assert Trace.summary(:another) == []
    assert Trace.start_link(name: :supervised) == {:error, {:already_started, owner}}
    assert_raise ArgumentError, ~r/:name/, fn -> Trace.start_link([]) end

    stop_supervised!(:supervised)
    assert assert_status(Trace.report(:supervised), :invalid_handle) =~ "named :supervised"

    log =
      capture_log(fn -> for _ <- 1..2, do: 1 = Trace.zone(:supervised, "late", fn -> 1 end) end)

    assert [_, _] = String.split(log, "could not trace a zone")
  end

  test "the report folds layers, and any name stays text", %{trace: trace} do
    for name <- ["layer 0", "layer 1", <<"é", 27, 255>>], do: add_zone(trace, name)
    assert [_, _, _] = history(trace)
    assert Trace.report(trace) =~ ~r/ 2 .*  layer \*\n/
    assert Trace.report(trace) =~ "  é\\x1b\\xff\n"
  end

  # On a node of its own, since the numbers of traces shift as those of other tests are collected.
  test "an attached trace is read like any other, and only read" do
    report =
      run_node("""
      alias GpuEvent.Trace
      os_pid = String.to_integer(System.pid())
      own = Trace.new(label: "attached to")
      Trace.zone(own, "step", fn -> :ok end)
      :ok = Trace.write(own, "/dev/null")

      attached = Trace.attach(os_pid)
      %{pid: ^os_pid, label: "attached to", process_state: :running, fault: :ok} = Trace.info(attached)
      :unsupported = GpuEvent.status(Trace.reset(attached))
      :not_recorded = GpuEvent.status(Trace.attach(os_pid, 1))
      IO.write(Trace.report(attached))
      :ok = Trace.destroy(own)
      """)

    assert report =~ "  step\n"
  end

  test "the lead shows a GPU that is behind", %{trace: trace, stream: stream} do
    {us, _} = :timer.tc(fn -> add_zone(trace, "behind", stream: Stream.delay(stream, 200)) end)
    assert [_] = history(trace)
    assert hd(Trace.summary(trace)).median_lead_ms > 190 - us / 1000
  end

  test "while a trace is off its zones only run their functions", %{trace: trace} do
    assert Trace.set_enabled(trace, false) == :ok
    assert warnings(fn -> for name <- ["off", :bad], do: add_zone(trace, name) end) == []
    assert Trace.set_enabled(trace, true) == :ok
    add_zone(trace, "on")
    assert [%{name: "on"}] = history(trace)
    assert Trace.counts(trace).dropped == 0
  end

  test "a reset starts the summary again and keeps the history", %{trace: trace} do
    add_zone(trace, "warm-up")
    assert [_] = history(trace)
    assert Trace.reset(trace) == :ok
    add_zone(trace, "step")
    assert [%{name: "warm-up"}, %{name: "step"}] = history(trace)
    assert [%{name: "step"}] = Trace.summary(trace)
  end

  test "unfinished zones are running or queued", %{trace: trace, stream: stream} do
    assert Trace.unfinished(trace) == []
    hang = fn -> stream |> Stream.synchronize(10_000) |> Gate.close() end
    Trace.zone(trace, "stuck", [stream: stream, tag: 7], hang)
    add_zone(trace, "next", stream: stream)
    Process.sleep(20)

    assert [stuck, next] = Trace.unfinished(trace)
    assert %{name: "stuck", state: :running, tag: 7, source: :stream} = stuck
    assert_in_delta stuck.begin_ns, stuck.queued_ns, 10.0e9
    assert %{name: "next", state: :queued, begin_ns: nil} = next
    assert next.age_ms >= 19
    assert Map.take(next, [:end_ns, :duration_ms]) == %{}
  end

  test "every unfinished zone is listed", %{trace: trace} do
    ids = for _ <- 1..150, do: Trace.begin_zone(trace, "open")
    assert trace |> Trace.unfinished() |> Enum.map(& &1.id) |> Enum.sort() == Enum.sort(ids)
  end

  test "a stall writes the dump", %{scratch: scratch} do
    path = Path.join(scratch, "stall.json")
    trace = Trace.new(stall: 50, dump: String.to_charlist(path))
    assert {us, :ok} = :timer.tc(fn -> stall_until_dumped(trace) end)
    assert us >= 50_000
    assert File.read!(path) =~ ~s("name":"stuck")
  end

  test "a dump that fails gives its status", %{scratch: scratch} do
    trace = Trace.new(stall: 0, dump: Path.join(scratch, "stall.json"))
    File.rmdir!(scratch)
    assert stall_until_dumped(trace) == :io
  end

  test "options that could give no dump are refused", %{scratch: scratch} do
    assert_status(Trace.new(stall: 1000), :invalid_argument)
    assert_status(Trace.new(dump: Path.join(scratch, "missing/stall.json")), :io)
    assert_raise ArgumentError, ~r/milliseconds/, fn -> Trace.new(stall: -1) end
    assert %Trace{} = Trace.new(stall: :infinity)
  end

  @tag :cuda
  test "only a trace that survives faults names the zone at fault", %{scratch: scratch} do
    output =
      run_node("""
      #{Driver.loader()}
      alias GpuEvent.{Driver, Gate, Trace}
      {:ok, _} = Application.ensure_all_started(:gpuevent)
      stream = Stream.new(non_blocking: true)
      kernel = Driver.load_faulting_kernel(stream)
      [exact, plain] = traces = [Trace.new(survive_faults: true), Trace.new()]

      in_both = fn name, fun ->
        Trace.zone(exact, name, [stream: stream], fn -> Trace.zone(plain, name, [stream: stream], fun) end)
      end

      in_both.("loads kernels", fn -> Stream.delay(stream, 0.001) end)
      for trace <- traces, do: :ok = Trace.write(trace, "#{scratch}/settled.json")
      gate = Gate.shut(stream)
      in_both.("bad", fn -> Driver.launch(kernel, stream) end)
      in_both.("next", fn -> :ok end)
      Gate.open(gate)
      :device_fault = stream |> Stream.synchronize() |> GpuEvent.status()
      for trace <- traces, do: IO.puts(Enum.map_join(Trace.unfinished(trace), " ", & &1.state))
      """)

    assert output == "running queued\nunknown unknown\n"
  end

  @tag :cuda
  test "a captured zone and its kernels are timed at each replay", %{trace: trace, stream: stream} do
    work = fn -> stream |> Stream.delay(1) |> Stream.delay(1) end
    work.()

    Driver.replay(stream, 3, fn ->
      Trace.zone(trace, "layer", [stream: stream, tag: 5, kernels: true], work)
    end)

    assert Enum.frequencies_by(history(trace), &{&1.source, &1.tag}) ==
             %{{:graph, 5} => 3, {:kernel, 5} => 6}

    assert %{median_lead_ms: nil} = layer = Enum.find(Trace.summary(trace), &(&1.name == "layer"))
    assert layer.min_ms > 1.9
  end

  @tag :cuda
  test "while off, a zone reaches the library only in a capture", %{trace: trace, stream: stream} do
    assert Trace.set_enabled(trace, false) == :ok
    guards = fn -> elem(Process.info(self(), :monitored_by), 1) end
    before = guards.()
    zone = fn -> Trace.zone(trace, "layer", [stream: stream], fn -> guards.() -- before end) end
    assert zone.() == []
    Driver.replay(stream, 1, fn -> assert [_guard] = zone.() end)
  end

  test "bad zones run their functions, and are counted and warned of once", %{trace: trace} do
    destroyed = Stream.new()
    Stream.destroy(destroyed)
    names = ["cut\0short", :binary.copy(<<0xFF>>, 256), nil]
    options = [[stream: destroyed], [stream: 0], [tag: -1], [kernels: 1], [steam: nil], :none]
    bad = Enum.map(names, &{&1, []}) ++ Enum.map(options, &{"x", &1})

    assert [warning] =
             warnings(fn -> for {name, opts} <- bad, do: add_zone(trace, name, opts) end)

    assert warning =~ "without NUL"
    assert %{open: 0, finished: 0, dropped: 9} = Trace.counts(trace)
    assert [_] = warnings(fn -> add_zone(Trace.new(), Enum.at(names, 1)) end)
  end

  test "an eviction is counted and warned of once" do
    trace = Trace.new(in_flight_zones: 4)
    flood = fn -> for _ <- 1..5, do: Trace.begin_zone(trace, "abandoned") end
    nest = fn -> Trace.zone(trace, "outer", fn -> Trace.zone(trace, "inner", flood) end) end
    assert {[oldest | _], log} = with_log(nest)
    assert [_] = warnings_in(log)
    assert Trace.counts(trace).dropped == 3
    assert_status(Trace.end_zone(trace, oldest), :cancelled)
  end

  test "a destroyed trace runs functions, and warns once among processes", %{trace: trace} do
    Trace.destroy(trace)
    add_zones = fn -> 1..8 |> Task.async_stream(&add_zone(trace, "#{&1}")) |> Enum.to_list() end
    assert [_] = warnings(add_zones)

    for result <- [Trace.reset(trace), Trace.unfinished(trace), Trace.set_enabled(trace, true)],
        do: assert_status(result, :invalid_handle)
  end

  test "a zone begun by hand reports its failures", %{trace: trace} do
    assert_status(Trace.begin_zone(trace, String.duplicate("x", 256)), :limit)
    assert_raise ArgumentError, fn -> Trace.begin_zone(trace, "x", tag: -1) end
  end

  defp add_zone(trace, name, opts \\ []),
    do: assert(Trace.zone(trace, name, opts, fn -> :ran end) == :ran)

  defp history(trace) do
    eventually(fn -> Trace.counts(trace).pending == 0 end)
    elem(Trace.read(trace), 0)
  end

  defp stall_until_dumped(trace) do
    Trace.zone(trace, "stuck", fn -> eventually(fn -> Trace.counts(trace).dumps == 1 end) end)
    Trace.counts(trace).dump_status
  end

  defp warnings(fun), do: warnings_in(capture_log(fun))

  defp warnings_in(log),
    do: for(line <- String.split(log, "\n"), line =~ "could not trace a zone", do: line)
end
