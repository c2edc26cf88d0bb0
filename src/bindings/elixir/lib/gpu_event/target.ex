defmodule GpuEvent.Target do
  @moduledoc false
  # What a process can wait for. For a stream or a context, these calls go to the driver, and block
  # while one of its queues is full.

  alias GpuEvent.{Codec, Native}

  @type t :: {:event | :context, reference()} | {:stream, reference() | nil}

  @doc "`EVT_ERROR_TIMEOUT` if the work is not done."
  @spec poll(t()) :: :ok | GpuEvent.error()
  def poll({:event, ref}), do: Native.call(:evt_synchronize_for, [ref, 0])
  def poll({:stream, ref}), do: Native.call(:evt_stream_synchronize_for, [ref, 0])
  def poll({:context, ref}), do: with_record(ref, &poll/1)

  @spec watch(t(), reference(), pos_integer()) :: :ok | GpuEvent.error()
  def watch({:event, ref}, notifier, tag),
    do: Native.call(:evt_notifier_watch, [notifier, ref, tag])

  def watch({:stream, ref}, notifier, tag),
    do: Native.call(:evt_notifier_watch_stream, [notifier, ref, tag])

  def watch({:context, ref}, notifier, tag), do: with_record(ref, &watch(&1, notifier, tag))

  defp with_record(context, fun) do
    # Making an event in a CUDA context can block in the driver. Making one in none would start the
    # default backend, which a context of another kind does not need.
    with {:ok, %{backend: backend}} <- Native.call(:evt_context_info, [context]),
         parent = if(backend != :cuda, do: context),
         {:ok, event} <- Native.call(:evt_create, [parent, Codec.flags(:event, :disable_timing)]) do
      result =
        with :ok <- Native.call(:evt_record_context, [event, context]), do: fun.({:event, event})

      Native.destroy(:evt_destroy, event)
      result
    end
  end
end
