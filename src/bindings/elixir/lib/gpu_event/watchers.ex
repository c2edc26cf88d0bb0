defmodule GpuEvent.Watchers do
  @moduledoc false
  # The processes that `GpuEvent.watch/1` still owes a message. The table is the application's, so
  # that it outlives the notifier: the next one tells them, or else the application as it stops.

  alias GpuEvent.Native

  @spec create() :: atom()
  def create, do: :ets.new(__MODULE__, [:named_table, :public])

  @spec add(reference(), pid()) :: true
  def add(ref, watcher), do: :ets.insert(__MODULE__, {ref, watcher})

  @spec remove(reference()) :: true
  def remove(ref) do
    :ets.delete(__MODULE__, ref)
  rescue
    # The application has stopped, and its table is gone.
    ArgumentError -> true
  end

  @spec cancel_all() :: true
  def cancel_all do
    for {ref, watcher} <- :ets.tab2list(__MODULE__),
        do: send(watcher, {:gpuevent, ref, stopped()})

    :ets.delete_all_objects(__MODULE__)
  end

  @spec stopped() :: GpuEvent.error()
  def stopped,
    do:
      Native.error(:cancelled, "the gpuevent application stopped or restarted; the work goes on")
end
