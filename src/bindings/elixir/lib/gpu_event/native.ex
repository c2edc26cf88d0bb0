defmodule GpuEvent.Native do
  @moduledoc false
  # Calls a function of GpuEvent.ABI with the parameters that are not results. One that can block runs
  # on a thread of the NIF's, while its process waits for a message and holds no scheduler.

  alias GpuEvent.{ABI, Codec, Loader, NIF}

  # These never block, but a million samples or zones take longer than a normal scheduler may.
  @long ~w(evt_bench_result evt_bench_samples evt_trace_create)a
  @most_quick_polls 64
  @futures_of_events ~w(evt_future_of_any evt_future_of_all)a
  @futures_of_work ~w(evt_future_of_stream evt_future_of_context)a

  # These explain a stall, so they must not queue behind the calls that it has blocked.
  @trace_reads ~w(evt_trace_attach evt_trace_count evt_trace_describe evt_trace_read
                  evt_trace_report evt_trace_summary evt_trace_unfinished)a

  # These handle every kind of parameter that the generator writes, whether the header has it or not.
  @dialyzer {:no_match, arguments: 2, decode: 2}

  @doc "Gives `:ok` for no results, `{:ok, result}` for one, and `{:ok, results}` for more."
  @spec call(atom(), [term()]) :: :ok | {:ok, term()} | GpuEvent.error()
  def call(name, values) do
    with {:ok, functions} <- Loader.functions(),
         arguments = encode(parameters(name), values, functions),
         do: answer(name, invoke(name, functions, arguments))
  end

  @doc "As `call/2`, for a function with one result, which goes through `fun`."
  @spec get(atom(), [term()], (term() -> value)) :: value | GpuEvent.error() when value: term()
  def get(name, values, fun \\ & &1) do
    case call(name, values) do
      {:ok, result} -> fun.(result)
      {:error, _} = error -> error
    end
  end

  @doc "Calls a function that gives an answer in place of a status."
  @spec ask(atom(), [term()], (integer() -> value)) :: value | GpuEvent.error() when value: term()
  def ask(name, values \\ [], fun) do
    with {:ok, functions} <- Loader.functions() do
      case invoke(name, functions, encode(parameters(name), values, functions)) do
        {number, _, _} -> fun.(number)
        refusal -> answer(name, refusal)
      end
    end
  end

  @doc "Destroying twice is no failure."
  @spec destroy(atom(), reference() | nil) :: :ok | GpuEvent.error()
  def destroy(name, ref) do
    with {:error, "EVT_ERROR_INVALID_HANDLE" <> _} <- call(name, [ref]), do: :ok
  end

  @spec most_quick_polls() :: 64
  def most_quick_polls, do: @most_quick_polls

  @spec error(atom(), String.t()) :: GpuEvent.error()
  def error(status, message), do: {:error, prefix(status) <> message}

  @spec prefix(atom()) :: String.t()
  def prefix(status), do: "EVT_ERROR_#{status |> Atom.to_string() |> String.upcase(:ascii)}: "

  defp invoke(name, functions, arguments) do
    case lane(name, arguments) do
      :never ->
        NIF.call_quick(functions[name], arguments)

      lane ->
        tag = make_ref()

        if NIF.submit(lane, tag, functions[name], arguments),
          do: receive(do: ({^tag, outcome} -> outcome)),
          else: :no_thread
    end
  end

  defp answer(name, {0, afterwards, _}), do: parameters(name) |> decode(afterwards) |> results()
  defp answer(_name, {status, _, message}), do: error(Codec.name(:error, status), message)
  defp answer(name, :no_thread), do: error(:out_of_memory, "#{name}: cannot start a thread")
  defp answer(name, :badarg), do: raise(ArgumentError, "#{name} cannot take these arguments")

  # A wait must not queue behind calls that the GPU, the driver or a file has blocked.
  defp lane(:evt_future_synchronize, [_future, 0 | _]), do: :never
  defp lane(:evt_future_synchronize, _arguments), do: :wait
  defp lane(name, _arguments) when name in @futures_of_work, do: :wait

  defp lane(name, [_, count | _]) when name in @futures_of_events and count > @most_quick_polls,
    do: :wait

  defp lane(:evt_trace_write, [_trace, _path, 0]), do: :read
  defp lane(name, _arguments) when name in @long or name in @trace_reads, do: :read
  defp lane(name, _arguments), do: ABI.blocking(name)

  defp parameters(name), do: Map.fetch!(ABI.functions(), name)

  defp encode([], [], _functions), do: []

  defp encode([{:new, destroy} | parameters], values, functions),
    do: [functions[destroy] | encode(parameters, values, functions)]

  defp encode([{:out, type} | parameters], values, functions),
    do: [Codec.blank(type) | encode(parameters, values, functions)]

  defp encode([parameter | parameters], [value | values], functions),
    do: arguments(parameter, value) ++ encode(parameters, values, functions)

  defp arguments(:handles, refs), do: [Enum.map(refs, &Codec.word(:handle, &1)), length(refs)]
  defp arguments({way, type}, value) when way in [:in, :in_out], do: [Codec.pack(type, value)]

  defp arguments({:rows, type}, capacity) do
    stride = if Codec.sized?(type), do: [Codec.size(type)], else: []
    [Codec.blank({:bytes, capacity * Codec.size(type)}) | stride] ++ [capacity, Codec.blank(:u64)]
  end

  defp arguments(:chars, capacity),
    do: [Codec.blank({:bytes, capacity}), capacity, Codec.blank(:u64)]

  defp arguments({:each, {type, result}}, values) do
    results = Codec.blank({:bytes, length(values) * Codec.size(result)})
    [Enum.flat_map(values, &Codec.pack(type, &1)), length(values), results]
  end

  defp arguments(type, value), do: [Codec.word(type, value)]

  defp decode([], []), do: []
  defp decode([{:new, _}], [ref]), do: [ref]
  defp decode([:handles | parameters], [_, _ | rest]), do: decode(parameters, rest)

  defp decode([{way, type} | parameters], [bytes | rest]) when way in [:out, :in_out],
    do: [Codec.unpack(type, bytes) | decode(parameters, rest)]

  defp decode([{:rows, type}], [bytes | rest]) do
    size = Codec.size(type) * Codec.unpack(:u64, List.last(rest))
    [Codec.unpack_all(type, binary_part(bytes, 0, size))]
  end

  defp decode([:chars], [chars, capacity, length]),
    do: [Codec.unpack({:chars, capacity}, chars), Codec.unpack(:u64, length)]

  defp decode([{:each, {_, type}}], [_, _, bytes]), do: [Codec.unpack_all(type, bytes)]

  defp decode([_ | parameters], [_ | rest]), do: decode(parameters, rest)

  defp results([]), do: :ok
  defp results([result]), do: {:ok, result}
  defp results(results), do: {:ok, results}
end
