defmodule GpuEvent.Trace do
  @moduledoc """
  Named zones on a GPU timeline, in bounded memory. Any process may add zones.

  Make one with `new/1`, or supervise one. Every function takes its name in place of the trace:

      children = [{GpuEvent.Trace, name: MyApp.Trace, stall: 30_000, dump: "stall.json"}]
      GpuEvent.Trace.report(MyApp.Trace)
  """

  alias GpuEvent.{Codec, Native, Records, Stream, TraceOwner}
  require Logger
  use Records

  @enforce_keys [:ref]
  defstruct [:ref, :warned]

  @type t :: %__MODULE__{ref: reference(), warned: :atomics.atomics_ref() | nil}

  @typedoc "A trace, or the name of a supervised one."
  @type trace :: t() | atom()

  @batch 128

  @doc "For a supervisor; see `start_link/1`."
  @spec child_spec(keyword()) :: Supervisor.child_spec()
  def child_spec(opts), do: %{id: opts[:name], start: {__MODULE__, :start_link, [opts]}}

  @doc "Starts a process that owns a trace. It takes a `:name`, and the options of `new/1`."
  @spec start_link(keyword()) :: GenServer.on_start()
  defdelegate start_link(opts), to: TraceOwner

  @doc """
  Creates a trace.

    * `:label` - the process's name in the file
    * `:history_zones` - finished zones kept for `read/2` and `write/3`; by default 65536
    * `:in_flight_zones` - unfinished zones allowed before the oldest is evicted; by default 8192
    * `:stall` - a zone that runs for more milliseconds than this has stalled; needs `:dump`
    * `:dump` - the file is written here at each new stall or device fault
    * `:survive_faults` - zones outside graphs too stay exact after a device fault
  """
  @spec new(keyword()) :: t() | GpuEvent.error()
  def new(opts \\ []) do
    plain = [:label, :history_zones, :in_flight_zones]
    opts = Keyword.validate!(opts, plain ++ [:stall, :dump, :survive_faults])

    fields = [
      flags: Codec.switches(:trace, opts),
      stall_ns: stall_ns(opts[:stall] || :infinity),
      dump_path: opts[:dump] && IO.chardata_to_string(opts[:dump])
    ]

    Native.get(:evt_trace_create, [fields ++ Keyword.take(opts, plain)], &adopt/1)
  end

  @doc """
  Reads a trace of another operating-system process, which may be stuck or stopped, and may end
  meanwhile. A process's traces are numbered from 0. The result can only be read.
  """
  @spec attach(integer(), non_neg_integer()) :: t() | GpuEvent.error()
  def attach(os_pid, index \\ 0), do: Native.get(:evt_trace_attach, [os_pid, index], &adopt/1)

  defp adopt(ref), do: %__MODULE__{ref: ref, warned: :atomics.new(1, [])}

  # To the library, 0 is never.
  defp stall_ns(ms) do
    limit = Codec.limit_ns(ms)
    if limit == Codec.limit_ns(:infinity), do: 0, else: max(limit, 1)
  end

  @doc """
  Runs `fun` inside a zone, and gives its result. It takes the options of `begin_zone/3`. The zone
  ends also if `fun` raises, or its process is killed.

  `fun` always runs, and the zone neither raises nor gives an error: what cannot be traced is
  counted as dropped, and logged as a warning once for each trace.
  """
  @spec zone(trace(), binary(), keyword(), (() -> result)) :: result when result: term()
  def zone(trace, name, opts \\ [], fun)

  def zone(trace_name, name, opts, fun) when is_atom(trace_name) and is_function(fun, 0) do
    case TraceOwner.find(trace_name) do
      {:error, message} ->
        warn_once(trace_name, message)
        fun.()

      trace ->
        zone(trace, name, opts, fun)
    end
  end

  def zone(%__MODULE__{} = trace, name, opts, fun) when is_function(fun, 0),
    do: if(wants_zone?(trace, opts), do: guarded_zone(trace, name, opts, fun), else: fun.())

  # Any failure is left for the zone itself to meet.
  defp wants_zone?(trace, opts) do
    Native.ask(:evt_trace_wants_zone, [trace.ref, Codec.handle(Stream, opts[:stream])], & &1) != 0
  rescue
    _ -> true
  end

  defp guarded_zone(trace, name, opts, fun) do
    caller = self()
    {guard, monitor} = spawn_monitor(fn -> guard_zone(caller, trace, name, opts) end)

    case await_begin(guard, monitor) do
      {:error, message} ->
        warn_once(trace, message)
        fun.()

      id ->
        try do
          fun.()
        after
          ended = end_zone(trace, id)
          send(guard, :ended)
          leave(trace, ended, opts)
        end
    end
  end

  # A killed process runs no `after`, and a zone left open would be taken for a stall. So another
  # process begins the zone, and ends it in that case.
  defp guard_zone(caller, trace, name, opts) do
    monitor = Process.monitor(caller)
    begun = try_to_begin(trace, name, opts)
    send(caller, {self(), begun})

    if is_integer(begun) do
      receive do
        :ended -> :ok
        {:DOWN, ^monitor, _, _, _} -> leave(trace, end_zone(trace, begun), opts)
      end
    end
  end

  defp await_begin(guard, monitor) do
    receive do
      {^guard, begun} ->
        Process.demonitor(monitor, [:flush])
        begun

      {:DOWN, ^monitor, _, _, reason} ->
        {:error, "its process ended: #{inspect(reason)}"}
    end
  end

  defp try_to_begin(trace, name, opts) do
    begin_zone(trace, name, opts)
  rescue
    error ->
      # A begin with no name is counted as dropped, unless the trace is off.
      with {:error, _} <- Native.get(:evt_trace_begin, [trace.ref, nil, :NULL]),
           do: {:error, Exception.message(error)}
  end

  # Holding the options until here keeps the stream from being collected inside the zone.
  defp leave(_trace, :ok, _opts), do: :ok
  defp leave(trace, {:error, message}, _opts), do: warn_once(trace, message)

  defp warn_once(trace, message) do
    if first_warning?(trace) do
      Logger.warning(
        "gpuevent: could not trace a zone (a trace warns once; see its dropped count): " <>
          message
      )
    end
  end

  defp first_warning?(name) when is_atom(name) do
    key = {__MODULE__, :warned, name}
    not :persistent_term.get(key, false) and :persistent_term.put(key, true) == :ok
  end

  defp first_warning?(%__MODULE__{warned: warned}) do
    :atomics.exchange(warned, 1, 1) == 0
  rescue
    # A trace from another node, or one built from a bare reference, has nowhere to remember it.
    ArgumentError -> true
  end

  @doc """
  Opens a zone at the stream's current position, and gives its id. Zones may overlap. In a graph
  capture, the zone times each replay. Unlike `zone/4`, this and `end_zone/2` report their failures.

    * `:stream` - keep a borrowed one until the zone has ended
    * `:tag` - a number of yours, such as a request's, that the zone keeps
    * `:kernels` - in a graph capture, add a child zone for each kernel; needs CUDA 12.3
  """
  @spec begin_zone(trace(), binary(), keyword()) :: pos_integer() | GpuEvent.error()
  def begin_zone(trace, name, opts \\ []) do
    opts = Keyword.validate!(opts, [:stream, :kernels, tag: 0])
    stream = Codec.handle(Stream, opts[:stream])
    flags = Codec.switches(:zone, opts)
    with_ref(trace, &Native.get(:evt_trace_begin_tagged, [&1, stream, name, opts[:tag], flags]))
  end

  @doc "Ends a zone on the stream it began on. An evicted one gives `EVT_ERROR_CANCELLED`."
  @spec end_zone(trace(), pos_integer()) :: :ok | GpuEvent.error()
  def end_zone(trace, id), do: with_ref(trace, &Native.call(:evt_trace_end, [&1, id]))

  @doc "While a trace is off, its zones do nothing and replays are ignored. It is on at first."
  @spec set_enabled(trace(), boolean()) :: :ok | GpuEvent.error()
  def set_enabled(trace, on),
    do:
      with_ref(
        trace,
        &Native.call(:evt_trace_set_enabled, [&1, if(Codec.switch(on), do: 1, else: 0)])
      )

  @doc "Starts the summary again. The history, cursors and counts go on."
  @spec reset(trace()) :: :ok | GpuEvent.error()
  def reset(trace), do: with_ref(trace, &Native.call(:evt_trace_reset, [&1]))

  @doc "How many zones are in each state."
  @spec counts(trace()) :: counts() | GpuEvent.error()
  def counts(trace), do: with_ref(trace, &counts_of/1)

  defp counts_of(ref), do: Native.get(:evt_trace_count, [ref], &Records.trace_counts/1)

  @doc "Whose trace it is, what has become of that process, and how old the knowledge is."
  @spec info(trace()) :: GpuEvent.trace_info() | GpuEvent.error()
  def info(trace),
    do:
      with_ref(trace, fn ref -> Native.get(:evt_trace_describe, [ref], &Records.trace_info/1) end)

  @doc "One screen for people: where the time went, and what each stream is in."
  @spec report(trace()) :: String.t() | GpuEvent.error()
  def report(trace), do: with_ref(trace, &report(&1, 8192))

  defp report(ref, capacity) do
    with {:ok, [text, length]} <- Native.call(:evt_trace_report, [ref, capacity]),
         do: if(length < capacity, do: text, else: report(ref, length * 2))
  end

  @doc "The zones that the GPU is in or has yet to reach, oldest first."
  @spec unfinished(trace()) :: [unfinished_zone()] | GpuEvent.error()
  def unfinished(trace), do: with_ref(trace, &unfinished(&1, @batch))

  # A count taken first could be stale by the second call, so this asks until there is room to spare.
  defp unfinished(ref, capacity) do
    with {:ok, zones} <- Native.call(:evt_trace_unfinished, [ref, capacity]) do
      if length(zones) < capacity,
        do: Enum.map(zones, &Records.unfinished_zone/1),
        else: unfinished(ref, capacity * 4)
    end
  end

  @doc "One row for each name that has finished zones, in order of first use."
  @spec summary(trace()) :: [summary()] | GpuEvent.error()
  def summary(trace) do
    # A capacity of 0 would only count.
    with %{ref: ref} <- TraceOwner.find(trace),
         %{names: names} <- counts_of(ref),
         {:ok, rows} <- Native.call(:evt_trace_summary, [ref, names + 1]),
         do: Enum.map(rows, &Records.zone_stats/1)
  end

  @doc """
  The zones that finished since `cursor`, and the cursor for the next call. If that has moved by
  more than their number, the history had overwritten the rest.
  """
  @spec read(trace(), non_neg_integer()) :: {[zone()], non_neg_integer()} | GpuEvent.error()
  def read(trace, cursor \\ 0) do
    with %{ref: ref} <- TraceOwner.find(trace),
         %{finished: finished} <- counts_of(ref),
         do: read(ref, cursor, finished, [])
  end

  # Stopping at the first count lets the call end while other processes go on finishing zones.
  defp read(ref, cursor, finished, earlier) do
    with {:ok, [cursor, rows]} <- Native.call(:evt_trace_read, [ref, cursor, @batch]) do
      zones = Enum.map(rows, &Records.zone/1)

      if zones != [] and cursor < finished,
        do: read(ref, cursor, finished, Enum.reverse(zones, earlier)),
        else: {Enum.reverse(earlier, zones), cursor}
    end
  end

  @doc """
  Waits up to `timeout` for the zones ended so far, then writes the history as Chrome trace JSON. A
  failure leaves an earlier file whole.
  """
  @spec write(trace(), Path.t(), timeout()) :: :ok | GpuEvent.error()
  def write(trace, path, timeout \\ 10_000),
    do:
      with_ref(
        trace,
        &Native.call(:evt_trace_write, [&1, IO.chardata_to_string(path), Codec.limit_ns(timeout)])
      )

  @doc "Releases the trace now. Later use gives `EVT_ERROR_INVALID_HANDLE`."
  @spec destroy(trace()) :: :ok | GpuEvent.error()
  def destroy(trace), do: with_ref(trace, &Native.destroy(:evt_trace_destroy, &1))

  defp with_ref(trace, fun), do: with(%{ref: ref} <- TraceOwner.find(trace), do: fun.(ref))
end
