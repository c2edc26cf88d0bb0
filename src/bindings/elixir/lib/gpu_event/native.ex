defmodule GpuEvent.Native do
  @moduledoc false
  # Calls a function of GpuEvent.ABI with the parameters that are not results. One that can block runs
  # on a thread of the NIF's, while its process waits for a message and holds no scheduler.

  alias GpuEvent.{ABI, Codec, Loader, NIF}

  # These never block, but a million samples or zones take longer than a normal scheduler may.
  @long ~w(evt_bench_result evt_bench_samples evt_trace_create)a
  @most_quick_polls 64

  @type answer :: :ok | {:ok, term()} | GpuEvent.error()

  @doc "Gives `:ok` for no results, `{:ok, result}` for one, and `{:ok, results}` for more."
  @spec call(atom(), [term()]) :: answer()
  def call(name, values) do
    with {:ok, functions} <- Loader.functions(),
         do: answer(name, invoke(name, functions, encode(name, values, functions)))
  end

  @doc "Begins a call that can block. The process gets `{tag, outcome}`, which `answer/2` reads."
  @spec start(atom(), [term()], term()) :: :ok
  def start(name, values, tag) do
    {:ok, functions} = Loader.functions()
    arguments = encode(name, values, functions)
    submit(lane(name, arguments), tag, functions[name], arguments)
  end

  @spec answer(atom(), NIF.result() | :no_thread | :badarg) :: answer()
  def answer(name, {0, afterwards, _}),
    do: name |> parameters() |> decode(afterwards) |> results()

  def answer(_name, {status, _, message}), do: error(Codec.name(:error, status), message)
  def answer(name, :no_thread), do: error(:out_of_memory, "#{name}: cannot start a thread")
  def answer(name, :badarg), do: raise(ArgumentError, "#{name} cannot take these arguments")

  @doc "As `call/2`, for a function with one result, which goes through `fun`."
  @spec get(atom(), [term()], (term() -> value)) :: value | GpuEvent.error() when value: term()
  def get(name, values, fun \\ & &1) do
    case call(name, values) do
      {:ok, result} -> fun.(result)
      {:error, _} = error -> error
    end
  end

  @doc "Calls a function that has no parameters and gives an answer in place of a status."
  @spec ask(atom(), (integer() -> value)) :: value | GpuEvent.error() when value: term()
  def ask(name, fun) do
    with {:ok, functions} <- Loader.functions() do
      case invoke(name, functions, []) do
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
        submit(lane, tag, functions[name], arguments)
        receive do: ({^tag, outcome} -> outcome)
    end
  end

  defp submit(lane, tag, function, arguments) do
    unless NIF.submit(lane, tag, function, arguments), do: send(self(), {tag, :no_thread})
    :ok
  end

  # A timeout of 0 only polls, and must not queue behind waits.
  defp lane(:evt_synchronize_for, [_event, 0]), do: :never
  defp lane(:evt_synchronize_any, [_events, count, 0, _index]), do: poll_lane(count)
  defp lane(:evt_synchronize_all, [_events, count, 0]), do: poll_lane(count)
  defp lane(:evt_stream_synchronize_for, [_stream, 0]), do: :driver
  defp lane(name, _arguments) when name in @long, do: :driver
  defp lane(name, _arguments), do: ABI.blocking(name)

  defp poll_lane(count), do: if(count <= @most_quick_polls, do: :never, else: :driver)

  defp parameters(name), do: Map.fetch!(ABI.functions(), name)

  defp encode(name, values, functions) when is_atom(name),
    do: encode(parameters(name), values, functions)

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

  defp arguments(type, value), do: [Codec.word(type, value)]

  defp decode([], []), do: []
  defp decode([{:new, _}], [ref]), do: [ref]
  defp decode([:handles | parameters], [_, _ | rest]), do: decode(parameters, rest)

  defp decode([{way, type} | parameters], [bytes | rest]) when way in [:out, :in_out],
    do: [Codec.unpack(type, bytes) | decode(parameters, rest)]

  defp decode([{:rows, type}], [bytes | rest]) do
    size = Codec.size(type)
    filled = binary_part(bytes, 0, size * Codec.unpack(:u64, List.last(rest)))
    [for(<<row::binary-size(size) <- filled>>, do: Codec.unpack(type, row))]
  end

  defp decode([_ | parameters], [_ | rest]), do: decode(parameters, rest)

  defp results([]), do: :ok
  defp results([result]), do: {:ok, result}
  defp results(results), do: {:ok, results}
end
