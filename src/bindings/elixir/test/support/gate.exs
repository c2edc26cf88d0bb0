defmodule GpuEvent.Gate do
  @moduledoc false
  # Holds a stream's later work back until `open/1`, the end of the test or a time limit. The host
  # backend has no gate, so there it is a delay that outlasts the test and cannot be opened.

  alias GpuEvent.{Context, Driver, Stream}

  @page_size 4096
  @device_map 2
  @limit_ms 15_000

  def close(stream), do: close(stream, Context.info(Stream.context(stream)).backend)

  defp close(stream, :host), do: %Stream{} = Stream.delay(stream, 60_000)

  defp close(stream, :cuda) do
    gate = shut(stream)
    ExUnit.Callbacks.on_exit(fn -> open(gate) end)
    gate
  end

  @doc "As `close/1` on CUDA, for a node that runs no test."
  def shut(stream) do
    # Loading the delay's kernel behind a closed gate would block.
    %Stream{} = Stream.delay(stream, 0.001)
    {page, used} = :persistent_term.get(__MODULE__, nil) || new_page(stream)
    offset = 4 * :atomics.add_get(used, 1, 1)
    true = offset < @page_size
    Driver.store(page + offset, 0)
    {:ok, _} = :timer.apply_after(@limit_ms, __MODULE__, :open, [page + offset])
    on_device = Driver.call(stream, "cuMemHostGetDevicePointer_v2", [:out, page, 0])

    Driver.call(stream, "cuStreamWaitValue32_v2", [
      Stream.native(stream),
      on_device + offset,
      1,
      0
    ])

    page + offset
  end

  def open(gate), do: Driver.store(gate, 1)

  defp new_page(stream) do
    page = Driver.call(stream, "cuMemHostAlloc", [:out, @page_size, @device_map])
    tap({page, :atomics.new(1, [])}, &:persistent_term.put(__MODULE__, &1))
  end
end
