defmodule GpuEvent.Trace do
  @moduledoc "Named zones on a GPU timeline, in bounded memory. Any process may add zones."

  alias GpuEvent.{Codec, Native, Stream}

  @enforce_keys [:ref]
  defstruct [:ref]

  @type t :: %__MODULE__{ref: reference()}

  @typedoc "`dropped` zones were evicted or failed; `overwritten` ones are only in the summary."
  @type counts :: %{
          names: non_neg_integer(),
          open: non_neg_integer(),
          pending: non_neg_integer(),
          finished: non_neg_integer(),
          dropped: non_neg_integer(),
          overwritten: non_neg_integer()
        }

  @typedoc "The median and the 99th percentile are within 1%."
  @type summary :: %{
          name: binary(),
          count: pos_integer(),
          total_ms: float(),
          min_ms: float(),
          max_ms: float(),
          median_ms: float(),
          p99_ms: float()
        }

  @typedoc "It begins and ends on the clock of `GpuEvent.Event.timestamp_ns/1`."
  @type zone :: %{
          id: pos_integer(),
          name: binary(),
          stream_id: non_neg_integer(),
          stream_name: binary(),
          begin_ns: integer(),
          end_ns: integer(),
          duration_ms: float()
        }

  @batch 128

  @doc """
  Creates a trace.

    * `:label` - the process's name in the file
    * `:history_zones` - finished zones kept for `read/2` and `write/3`; by default 65536
    * `:in_flight_zones` - unfinished zones allowed before the oldest is evicted; by default 8192
  """
  @spec new(keyword()) :: t() | GpuEvent.error()
  def new(opts \\ []) do
    opts = Keyword.validate!(opts, [:label, :history_zones, :in_flight_zones])
    Native.get(:evt_trace_create, [opts], &%__MODULE__{ref: &1})
  end

  @doc """
  Runs `fun` inside a zone of the `:stream`, and gives its result. The zone ends also if `fun`
  raises, and may have been evicted meanwhile. If it cannot begin, `fun` is not run.
  """
  @spec zone(t(), binary(), keyword(), (() -> result)) :: result | GpuEvent.error()
        when result: term()
  def zone(trace, name, opts \\ [], fun) when is_function(fun, 0) do
    with id when is_integer(id) <- begin_zone(trace, name, opts) do
      try do
        fun.()
      catch
        kind, reason ->
          end_zone(trace, id)
          :erlang.raise(kind, reason, __STACKTRACE__)
      else
        result -> leave(end_zone(trace, id), result, opts)
      end
    end
  end

  # Holding the options until here keeps the stream from being collected inside the zone.
  defp leave({:error, "EVT_ERROR_CANCELLED" <> _}, result, _opts), do: result
  defp leave(ended, result, _opts), do: with(:ok <- ended, do: result)

  @doc """
  Opens a zone at the current position of the `:stream`, and gives its id. Zones may overlap. Keep a
  borrowed stream until the zone has ended.
  """
  @spec begin_zone(t(), binary(), keyword()) :: pos_integer() | GpuEvent.error()
  def begin_zone(%__MODULE__{ref: ref}, name, opts \\ []) do
    stream = Codec.handle(Stream, Keyword.validate!(opts, [:stream])[:stream])
    Native.get(:evt_trace_begin, [ref, stream, name])
  end

  @doc "Ends a zone on the stream it began on. An evicted one gives `EVT_ERROR_CANCELLED`."
  @spec end_zone(t(), pos_integer()) :: :ok | GpuEvent.error()
  def end_zone(%__MODULE__{ref: ref}, id), do: Native.call(:evt_trace_end, [ref, id])

  @doc "How many zones are in each state."
  @spec counts(t()) :: counts() | GpuEvent.error()
  def counts(%__MODULE__{ref: ref}), do: Native.get(:evt_trace_count, [ref])

  @doc "One row for each name that has finished zones, in order of first use."
  @spec summary(t()) :: [summary()] | GpuEvent.error()
  def summary(%__MODULE__{ref: ref} = trace) do
    # A capacity of 0 would only count.
    with %{names: names} <- counts(trace), do: Native.get(:evt_trace_summary, [ref, names + 1])
  end

  @doc """
  The zones that finished since `cursor`, and the cursor for the next call. If that has moved by
  more than their number, the history had overwritten the rest.
  """
  @spec read(t(), non_neg_integer()) :: {[zone()], non_neg_integer()} | GpuEvent.error()
  def read(%__MODULE__{ref: ref} = trace, cursor \\ 0) do
    with %{finished: finished} <- counts(trace), do: read(ref, cursor, finished, [])
  end

  # Stopping at the first count lets the call end while other processes go on finishing zones.
  defp read(ref, cursor, finished, earlier) do
    with {:ok, [cursor, zones]} <- Native.call(:evt_trace_read, [ref, cursor, @batch]) do
      if zones != [] and cursor < finished,
        do: read(ref, cursor, finished, Enum.reverse(zones, earlier)),
        else: {Enum.reverse(earlier, zones), cursor}
    end
  end

  @doc """
  Waits up to `timeout` for the zones ended so far, on a dirty scheduler, then writes the history as
  Chrome trace JSON. A failure leaves an earlier file whole.
  """
  @spec write(t(), Path.t(), timeout()) :: :ok | GpuEvent.error()
  def write(%__MODULE__{ref: ref}, path, timeout \\ 10_000),
    do: Native.call(:evt_trace_write, [ref, IO.chardata_to_string(path), Codec.limit_ns(timeout)])

  @doc "Releases the trace now. Later use gives `EVT_ERROR_INVALID_HANDLE`."
  @spec destroy(t()) :: :ok | GpuEvent.error()
  def destroy(%__MODULE__{ref: ref}), do: Native.destroy(:evt_trace_destroy, ref)
end
