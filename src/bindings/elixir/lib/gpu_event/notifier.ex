defmodule GpuEvent.Notifier do
  @moduledoc false
  # Serves every wait of the node. It selects on the library's notifier and turns completions into
  # messages, so that no scheduler, normal or dirty, waits for the GPU.
  #
  # A wait is a group of watches, and sends its caller one {:gpuevent, ref, result}. The ref is our
  # monitor of the caller, whose exit cancels the wait.

  use GenServer
  alias GpuEvent.{Codec, Native, NIF, Target, Watchers}

  @type mode :: :any | :all

  @batch 64
  @longest_receive 0xFFFF_FFFF

  @spec start_link(term()) :: GenServer.on_start()
  def start_link(_arg), do: GenServer.start_link(__MODULE__, nil, name: __MODULE__)

  @doc "Returns once the watch is in place, so that it does not cover later work."
  @spec watch(Target.t()) :: {:ok, reference()} | GpuEvent.error()
  def watch(target), do: request(server(), :watch, [target], :all)

  @doc "Gives the wait's result if it came first, else nil."
  @spec cancel(reference()) :: term()
  def cancel(ref) do
    call(__MODULE__, {:cancel, ref})
    Watchers.remove(ref)

    receive do
      {:gpuevent, ^ref, result} -> result
    after
      0 -> nil
    end
  end

  @doc """
  Takes events, or one stream or context. The result is an index for `:any`. Never-recorded events
  are skipped, unless all are.
  """
  @spec await([Target.t(), ...], mode(), timeout()) :: :ok | non_neg_integer() | GpuEvent.error()
  def await(targets, mode, timeout) do
    server = server()
    monitor = Process.monitor(server)

    try do
      with {:ok, ref} <- request(server, :await, targets, mode) do
        receive do
          {:gpuevent, ^ref, result} -> result
          {:DOWN, ^monitor, _, _, _} -> Watchers.stopped()
        after
          if(timeout > @longest_receive, do: :infinity, else: timeout) ->
            cancel(ref) ||
              Native.error(:timeout, "not done after #{timeout} ms; the work goes on")
        end
      end
    after
      Process.demonitor(monitor, [:flush])
    end
  end

  defp server do
    with nil <- Process.whereis(__MODULE__) do
      {:ok, _} = Application.ensure_all_started(:gpuevent)
      __MODULE__
    end
  end

  defp request(server, purpose, targets, mode) do
    # Checked here, since a bad term would crash the server.
    for {_kind, ref} <- targets, do: Codec.word(:handle, ref)
    call(server, {:add, purpose, targets, mode})
  end

  defp call(server, message) do
    GenServer.call(server, message, :infinity)
  catch
    :exit, _reason -> Watchers.stopped()
  end

  # `watches` keeps a tag until the library has completed it, cancelled or not. It also holds the
  # target, since collecting a wrapped one would cancel the watch.
  #
  # To watch a stream or a context is a driver call, which blocks while a queue is full. So another
  # process places such a watch, one at a time for each target, and `lines` holds that target's
  # other waits. Waits that time out then cannot use up the NIF's threads.
  @impl true
  def init(nil) do
    Watchers.cancel_all()
    {:ok, %{notifier: nil, fd: nil, waits: %{}, watches: %{}, lines: %{}}}
  end

  @impl true
  def handle_call({:add, _, _, _} = request, from, %{notifier: nil} = state) do
    with {:ok, notifier} <- Native.call(:evt_notifier_create, []),
         {:ok, fd} <- Native.call(:evt_notifier_fd, [notifier]) do
      :ok = NIF.select(notifier, fd)
      handle_call(request, from, %{state | notifier: notifier, fd: fd})
    else
      error -> {:reply, error, state}
    end
  end

  def handle_call({:add, purpose, targets, mode}, {caller, _} = from, state) do
    ref = Process.monitor(caller)
    state = put_in(state.waits[ref], %{caller: caller, mode: mode, tags: %{}})

    case {targets, purpose} do
      {[{:event, _} | _], _} ->
        {result, state} = watch_events(state, ref, Enum.with_index(targets), nil)
        {:noreply, reply(state, {ref, from}, result, purpose)}

      {[target], :watch} ->
        {:noreply, line_up(state, target, {ref, from})}

      # An early reply lets the caller's timeout run while the driver blocks.
      {[target], :await} ->
        {:reply, {:ok, ref}, line_up(state, target, {ref, nil})}
    end
  end

  def handle_call({:cancel, ref}, _from, state), do: {:reply, :ok, drop(state, ref)}

  @impl true
  def handle_info({:select, notifier, _, :ready_input}, %{notifier: notifier} = state) do
    {:ok, completions} = Native.call(:evt_notifier_drain, [notifier, @batch])
    :ok = NIF.select(notifier, state.fd)
    {:noreply, Enum.reduce(completions, state, &complete/2)}
  end

  def handle_info({:placed, target, {ref, from} = waiter, tag, result}, state) do
    state = if result == :ok, do: state, else: %{state | watches: Map.delete(state.watches, tag)}
    # If the wait was dropped meanwhile, that came too early to cancel this watch.
    unless state.waits[ref], do: Native.call(:evt_notifier_cancel, [state.notifier, tag])

    state =
      cond do
        from -> reply(state, waiter, result, :watch)
        result != :ok and is_map_key(state.waits, ref) -> finish(state, ref, result)
        true -> state
      end

    {:noreply, watch_next(state, target)}
  end

  def handle_info({:DOWN, ref, :process, _, _}, state), do: {:noreply, drop(state, ref)}
  def handle_info(_other, state), do: {:noreply, state}

  defp reply(state, {ref, {caller, _} = from}, :ok, purpose) do
    if purpose == :watch and is_map_key(state.waits, ref), do: Watchers.add(ref, caller)
    GenServer.reply(from, {:ok, ref})
    state
  end

  defp reply(state, {ref, from}, error, _purpose) do
    GenServer.reply(from, error)
    drop(state, ref)
  end

  defp watch_events(state, ref, [], skipped),
    do: {if(state.waits[ref].tags == %{}, do: skipped, else: :ok), state}

  defp watch_events(state, ref, [{event, index} | rest], skipped) do
    tag = System.unique_integer([:positive])

    case Target.watch(event, state.notifier, tag) do
      :ok -> state |> remember(ref, tag, event, index) |> watch_events(ref, rest, skipped)
      {:error, "EVT_ERROR_NOT_RECORDED" <> _} = error -> watch_events(state, ref, rest, error)
      error -> {error, state}
    end
  end

  defp line_up(%{lines: lines} = state, target, waiter) when is_map_key(lines, target),
    do: update_in(state.lines[target], &:queue.in(waiter, &1))

  defp line_up(state, target, waiter),
    do: watch_next(put_in(state.lines[target], :queue.from_list([waiter])), target)

  defp watch_next(%{notifier: notifier} = state, target) do
    case :queue.out(state.lines[target]) do
      {:empty, _} ->
        %{state | lines: Map.delete(state.lines, target)}

      {{:value, {ref, _} = waiter}, rest} when is_map_key(state.waits, ref) ->
        {server, tag} = {self(), System.unique_integer([:positive])}

        spawn_link(fn ->
          send(server, {:placed, target, waiter, tag, Target.watch(target, notifier, tag)})
        end)

        remember(put_in(state.lines[target], rest), ref, tag, target, 0)

      {_dropped, rest} ->
        watch_next(put_in(state.lines[target], rest), target)
    end
  end

  defp remember(state, ref, tag, target, index) do
    state = put_in(state.waits[ref].tags[tag], index)
    put_in(state.watches[tag], {ref, target})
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
    repeated = Target.poll(target)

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
    Watchers.remove(ref)
    for {tag, _} <- wait.tags, do: Native.call(:evt_notifier_cancel, [state.notifier, tag])
    state
  end

  defp drop(state, _ref), do: state
end
