defmodule GpuEvent.Notifier do
  @moduledoc false
  # Serves every wait of the node. It selects on the library's notifier and turns completions into
  # messages, so that no scheduler, normal or dirty, waits for the GPU.
  #
  # A wait is a group of watches, and sends its caller one {:gpuevent, ref, result}. The ref is our
  # monitor of the caller, whose exit cancels the wait.

  use GenServer
  alias GpuEvent.{Codec, Native, NIF}

  @type target :: {:event, reference()} | {:stream, reference() | nil}
  @type mode :: :any | :all

  @batch 64
  @longest_receive 0xFFFF_FFFF

  @spec start_link(term()) :: GenServer.on_start()
  def start_link(_arg), do: GenServer.start_link(__MODULE__, nil, name: __MODULE__)

  @doc "The result will be an index for `:any`. Never-recorded events are skipped, unless all are."
  @spec watch([target(), ...], mode()) :: {:ok, reference()} | GpuEvent.error()
  def watch(targets, mode) do
    # Checked here, since a bad term would crash the server.
    for {_kind, ref} <- targets, do: Codec.word(:handle, ref)
    GenServer.call(server(), {:watch, targets, mode}, :infinity)
  end

  @doc "Gives the wait's result if it came first, else nil."
  @spec cancel(reference()) :: term()
  def cancel(ref) do
    GenServer.call(server(), {:cancel, ref}, :infinity)

    receive do
      {:gpuevent, ^ref, result} -> result
    after
      0 -> nil
    end
  end

  @spec await([target(), ...], mode(), timeout()) :: :ok | non_neg_integer() | GpuEvent.error()
  def await(targets, mode, timeout) do
    server = Process.monitor(server())

    try do
      with {:ok, ref} <- watch(targets, mode) do
        receive do
          {:gpuevent, ^ref, result} -> result
          {:DOWN, ^server, _, _, _} -> Native.error(:cancelled, "the application stopped")
        after
          if(timeout > @longest_receive, do: :infinity, else: timeout) ->
            cancel(ref) ||
              Native.error(:timeout, "not done after #{timeout} ms; the work goes on")
        end
      end
    after
      Process.demonitor(server, [:flush])
    end
  end

  @spec poll(target()) :: :ok | GpuEvent.error()
  def poll({:event, ref}), do: Native.call(:evt_synchronize_for, [ref, 0])
  def poll({:stream, ref}), do: Native.call(:evt_stream_synchronize_for, [ref, 0])

  defp server do
    with nil <- Process.whereis(__MODULE__) do
      {:ok, _} = Application.ensure_all_started(:gpuevent)
      __MODULE__
    end
  end

  # `watches` keeps a tag until the library has completed it, cancelled or not. It also holds the
  # target, since collecting a wrapped one would cancel the watch.
  @impl true
  def init(nil), do: {:ok, %{notifier: nil, fd: nil, waits: %{}, watches: %{}}}

  @impl true
  def handle_call({:watch, _, _} = request, from, %{notifier: nil} = state) do
    with {:ok, notifier} <- Native.call(:evt_notifier_create, []),
         {:ok, fd} <- Native.call(:evt_notifier_fd, [notifier]) do
      :ok = NIF.select(notifier, fd)
      handle_call(request, from, %{state | notifier: notifier, fd: fd})
    else
      error -> {:reply, error, state}
    end
  end

  def handle_call({:watch, targets, mode}, {caller, _}, state) do
    ref = Process.monitor(caller)
    state = put_in(state.waits[ref], %{caller: caller, mode: mode, tags: %{}})

    case add_watches(state, ref, Enum.with_index(targets), nil) do
      {:ok, state} -> {:reply, {:ok, ref}, state}
      {error, state} -> {:reply, error, drop(state, ref)}
    end
  end

  def handle_call({:cancel, ref}, _from, state), do: {:reply, :ok, drop(state, ref)}

  @impl true
  def handle_info({:select, notifier, _, :ready_input}, %{notifier: notifier} = state) do
    {:ok, completions} = Native.call(:evt_notifier_drain, [notifier, @batch])
    :ok = NIF.select(notifier, state.fd)
    {:noreply, Enum.reduce(completions, state, &complete/2)}
  end

  def handle_info({:DOWN, ref, :process, _, _}, state), do: {:noreply, drop(state, ref)}
  def handle_info(_other, state), do: {:noreply, state}

  defp add_watches(state, ref, [], skipped),
    do: {if(state.waits[ref].tags == %{}, do: skipped, else: :ok), state}

  defp add_watches(state, ref, [{{kind, handle} = target, index} | rest], skipped) do
    tag = System.unique_integer([:positive])
    function = if kind == :event, do: :evt_notifier_watch, else: :evt_notifier_watch_stream

    case Native.call(function, [state.notifier, handle, tag]) do
      :ok ->
        state = put_in(state.waits[ref].tags[tag], index)
        add_watches(put_in(state.watches[tag], {ref, target}), ref, rest, skipped)

      {:error, "EVT_ERROR_NOT_RECORDED" <> _} = error ->
        add_watches(state, ref, rest, error)

      error ->
        {error, state}
    end
  end

  defp complete(%{tag: tag} = completion, state) do
    {{ref, target}, state} = pop_in(state.watches[tag])

    case state.waits do
      %{^ref => wait} ->
        {index, state} = pop_in(state.waits[ref].tags[tag])

        cond do
          completion.status != 0 -> finish(state, ref, failure(completion, target))
          wait.mode == :any -> finish(state, ref, index)
          map_size(wait.tags) == 1 -> finish(state, ref, :ok)
          true -> state
        end

      _cancelled ->
        state
    end
  end

  # A completion has no message, but a lasting failure repeats itself with one.
  defp failure(completion, target) do
    status = Codec.name(:error, completion.status)
    repeated = poll(target)

    if GpuEvent.status(repeated) == status,
      do: repeated,
      else: Native.error(status, "the wait ended (driver error #{completion.driver_error})")
  end

  defp finish(state, ref, result) do
    send(state.waits[ref].caller, {:gpuevent, ref, result})
    drop(state, ref)
  end

  defp drop(%{waits: waits} = state, ref) when is_map_key(waits, ref) do
    {wait, state} = pop_in(state.waits[ref])
    Process.demonitor(ref)
    for {tag, _} <- wait.tags, do: Native.call(:evt_notifier_cancel, [state.notifier, tag])
    state
  end

  defp drop(state, _ref), do: state
end
