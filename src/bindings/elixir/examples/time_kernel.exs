# Launches a kernel of its own through the CUDA driver, then times it, awaits it and traces it.
# It needs an NVIDIA driver and a C compiler for spin.c, but no CUDA toolkit:
#
#     mix run examples/time_kernel.exs [TRACE_FILE]

defmodule Spin do
  @moduledoc "A kernel that runs until the GPU's clock has moved on by `ns`, or by a second."

  @ptx """
  .version 6.0
  .target sm_50
  .address_size 64
  .visible .entry spin(.param .u64 ns) {
      .reg .u64 %length, %start, %passed;
      .reg .pred %early;
      ld.param.u64 %length, [ns];
      min.u64 %length, %length, 1000000000;
      mov.u64 %start, %globaltimer;
  AGAIN:
      mov.u64 %passed, %globaltimer;
      sub.u64 %passed, %passed, %start;
      setp.lt.u64 %early, %passed, %length;
      @%early bra AGAIN;
      ret;
  }
  """

  @doc "Builds the NIF, and loads the kernel with the driver that gpuevent uses."
  @spec load(GpuEvent.Context.t()) :: :ok | {:error, integer()}
  def load(context) do
    nif = Path.join(Mix.Project.build_path(), "spin")
    include = Path.join(:code.root_dir(), "usr/include")
    flags = ["-shared", "-fPIC", "-I", include, "-o", nif <> ".so"]
    {_, 0} = System.cmd("cc", flags ++ [Path.join(__DIR__, "spin.c"), "-ldl"])
    :ok = :erlang.load_nif(String.to_charlist(nif), 0)

    driver = GpuEvent.backend_info(:cuda).library
    load_kernel(driver <> <<0>>, GpuEvent.Context.native(context), @ptx <> <<0>>)
  end

  @spec load_kernel(binary(), non_neg_integer(), binary()) :: :ok | {:error, integer()}
  def load_kernel(_driver, _context, _ptx), do: :erlang.nif_error(:not_loaded)

  @spec launch(non_neg_integer(), non_neg_integer()) :: :ok | {:error, integer()}
  def launch(_stream, _ns), do: :erlang.nif_error(:not_loaded)
end

alias GpuEvent.{Bench, Context, Event, Trace}

context = with {:error, message} <- Context.open(:cuda), do: Mix.raise(message)
stream = GpuEvent.Stream.new(context: context, non_blocking: true)
native = GpuEvent.Stream.native(stream)
:ok = Spin.load(context)

spin = fn -> :ok = Spin.launch(native, 500_000) end
report = fn label, ms -> IO.puts("#{label}: #{Float.round(ms * 1000, 2)} us") end
IO.puts("A kernel that spins for 500 us, on #{Context.info(context).name}")

# The first launch is slow.
spin.()
^stream = GpuEvent.Stream.synchronize(stream, 10_000)

# A pair of events also counts the time that the host takes to launch.
[start, stop] = for _ <- 1..2, do: Event.event(context: context)
^start = Event.record(start, stream: stream)
spin.()
^stop = Event.record(stop, stream: stream)

# The wait is a message, which a GenServer would take in handle_info/2.
ref = GpuEvent.watch(stop)

receive do
  {:gpuevent, ^ref, result} -> :ok = result
after
  10_000 -> Mix.raise("the kernel did not end within 10 s")
end

report.("pair of events", Event.elapsed_time(start, stop))

# A bench leaves the host's time out.
%Bench{median_ms: median_ms} = Bench.run(spin, stream: stream)
report.("bench", median_ms)

trace = Trace.new(label: "time_kernel")
for step <- 1..5, do: Trace.zone(trace, "spin", [stream: stream, tag: step], spin)
path = List.first(System.argv(), "trace.json")
:ok = Trace.write(trace, path)
[%{name: "spin", count: 5} = zones] = Trace.summary(trace)
report.("zone", zones.median_ms)
IO.puts("Wrote #{path}, which opens in Perfetto")

# Until here, this has kept the stream from being collected while `native` was in use.
:ok = GpuEvent.Stream.destroy(stream)
