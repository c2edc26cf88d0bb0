defmodule GpuEvent.Driver do
  @moduledoc false
  # The CUDA driver, real or not, called as another library would call it.

  alias GpuEvent.{Context, Stream}

  # Calls come from any dirty scheduler's thread, which only this mode of capture allows.
  @relaxed 2

  @fault ".version 7.0\n.target sm_50\n.address_size 64\n.visible .entry fault() { trap; }\0"

  def load(nif) do
    :ok = :erlang.load_nif(String.to_charlist(nif), 0)
    :persistent_term.put(__MODULE__, nif)
  end

  @doc "Code that loads this module and its companions on another node."
  def loader do
    """
    for file <- ~w(crowd.exs driver.exs gate.exs), do: Code.require_file(file, #{inspect(__DIR__)})
    GpuEvent.Driver.load(#{inspect(:persistent_term.get(__MODULE__))})
    """
  end

  @doc "Calls a function in the stream's context, and gives what it wrote to the `:out` argument."
  def call(stream, name, arguments) do
    context = Stream.context(stream)
    driver = GpuEvent.backend_info().library <> <<0>>
    {result, out} = invoke(driver, Context.native(context), name <> <<0>>, arguments)
    Context.destroy(context)
    if result == 0, do: out, else: raise("#{name} gave CUresult #{result}")
  end

  @doc "Captures what `fun` queues on the stream, and runs that to its end so many times."
  def replay(stream, times, fun) do
    native = Stream.native(stream)
    call(stream, "cuStreamBeginCapture_v2", [native, @relaxed])
    fun.()
    graph = call(stream, "cuStreamEndCapture", [native, :out])
    runnable = call(stream, "cuGraphInstantiateWithFlags", [:out, graph, 0])
    for _ <- 1..times, do: call(stream, "cuGraphLaunch", [runnable, native])
    %Stream{} = Stream.synchronize(stream, 10_000)
  end

  def load_faulting_kernel(stream) do
    module = call(stream, "cuModuleLoadData", [:out, @fault])
    call(stream, "cuModuleGetFunction", [:out, module, "fault\0"])
  end

  def launch(kernel, stream),
    do: call(stream, "cuLaunchKernel", [kernel, 1, 1, 1, 1, 1, 1, 0, Stream.native(stream), 0, 0])

  def invoke(_driver, _context, _name, _arguments), do: :erlang.nif_error(:not_loaded)
  def store(_address, _value), do: :erlang.nif_error(:not_loaded)
end
