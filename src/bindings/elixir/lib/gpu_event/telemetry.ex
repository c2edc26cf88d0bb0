defmodule GpuEvent.Telemetry do
  @moduledoc """
  A process that reports a trace's zones to `:telemetry` once the GPU has finished them. Put it in a
  supervision tree:

      children = [{GpuEvent.Telemetry, trace: trace}]

  | Event | Measurements | Metadata |
  |---|---|---|
  | `[:gpuevent, :zone, :stop]` | `:duration` on the GPU, in native time units | the `t:GpuEvent.Trace.zone/0`, and `:trace` |
  | `[:gpuevent, :zone, :lost]` | `:count` of zones that left the history unreported | `:trace` |

  The package does not depend on `:telemetry`. Where that is absent, no process starts.
  """

  use GenServer, restart: :transient
  alias GpuEvent.Trace

  @compile {:no_warn_undefined, :telemetry}

  @doc """
  Reports the zones that finish from now on, until it is stopped or the trace is destroyed.

    * `:trace`
    * `:interval` - the milliseconds between reads of the trace; by default 100
  """
  @spec start_link(keyword()) :: GenServer.on_start()
  def start_link(opts) do
    case Map.new(Keyword.validate!(opts, [:trace, interval: 100])) do
      %{trace: %Trace{}, interval: ms} = state when is_integer(ms) and ms > 0 ->
        GenServer.start_link(__MODULE__, state)

      _ ->
        raise ArgumentError, "expected a :trace and a positive :interval, got: #{inspect(opts)}"
    end
  end

  @impl true
  def init(state) do
    case Code.ensure_loaded?(:telemetry) and Trace.counts(state.trace) do
      %{finished: cursor} ->
        Process.flag(:trap_exit, true)
        Process.send_after(self(), :report, state.interval)
        {:ok, Map.put(state, :cursor, cursor)}

      {:error, message} ->
        {:stop, message}

      false ->
        :ignore
    end
  end

  @impl true
  def handle_info(:report, state) do
    Process.send_after(self(), :report, state.interval)

    case report(state) do
      {:ok, cursor} -> {:noreply, %{state | cursor: cursor}}
      {:error, "EVT_ERROR_INVALID_HANDLE" <> _} -> {:stop, :normal, state}
      {:error, message} -> {:stop, message, state}
    end
  end

  def handle_info(_other, state), do: {:noreply, state}

  @impl true
  def terminate(_reason, state), do: report(state)

  defp report(%{trace: trace, cursor: cursor}) do
    with {zones, next} when is_list(zones) <- Trace.read(trace, cursor) do
      lost = next - cursor - length(zones)
      if lost > 0, do: execute(:lost, %{count: lost}, %{trace: trace})

      for zone <- zones do
        duration = System.convert_time_unit(round(zone.duration_ms * 1.0e6), :nanosecond, :native)
        execute(:stop, %{duration: duration}, Map.put(zone, :trace, trace))
      end

      {:ok, next}
    end
  end

  defp execute(event, measurements, metadata),
    do: :telemetry.execute([:gpuevent, :zone, event], measurements, metadata)
end
