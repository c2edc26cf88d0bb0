defmodule GpuEvent.Gate do
  @moduledoc false
  # Holds a stream's later work back until `open/1` or the end of the test. The host backend has no
  # gate, so there it is a delay that outlasts the test and cannot be opened.

  alias GpuEvent.{Context, Stream}

  def load do
    nif = Path.join(Mix.Project.build_path(), "gate")
    Mix.Tasks.Compile.Gpuevent.compile_nif(Path.join(__DIR__, "gate.c"), nif <> ".so")
    :persistent_term.put(__MODULE__, :atomics.new(1, []))
    :ok = :erlang.load_nif(String.to_charlist(nif), 0)
  end

  def close(stream) do
    context = Stream.context(stream)
    close(stream, context, Context.info(context).backend)
  end

  defp close(stream, _context, :host), do: %Stream{} = Stream.delay(stream, 60_000)

  defp close(stream, context, :cuda) do
    # Loading the delay's kernel behind a closed gate would block.
    %Stream{} = Stream.delay(stream, 0.001)
    gate = :atomics.add_get(:persistent_term.get(__MODULE__), 1, 1)
    driver = GpuEvent.backend_info().library <> <<0>>
    0 = shut(driver, Context.native(context), Stream.native(stream), gate)
    ExUnit.Callbacks.on_exit(fn -> open(gate) end)
    gate
  end

  def shut(_driver, _context, _stream, _gate), do: :erlang.nif_error(:not_loaded)
  def open(_gate), do: :erlang.nif_error(:not_loaded)
end
