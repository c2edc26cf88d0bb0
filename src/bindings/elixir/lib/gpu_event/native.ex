defmodule GpuEvent.Native do
  @moduledoc false
  # Calls a function of GpuEvent.ABI with the parameters that are not results.

  alias GpuEvent.{ABI, Codec, Loader, NIF}

  # These never block, but a million samples or zones take longer than a normal scheduler may.
  @long ~w(evt_bench_result evt_bench_samples evt_trace_create)a

  @doc "Gives `:ok` for no results, `{:ok, result}` for one, and `{:ok, results}` for more."
  @spec call(atom(), [term()]) :: :ok | {:ok, term()} | GpuEvent.error()
  def call(name, values) do
    with {:ok, functions} <- Loader.functions() do
      parameters = Map.fetch!(ABI.functions(), name)

      case invoke(name, functions, encode(parameters, values, functions)) do
        {0, afterwards, _} -> parameters |> decode(afterwards) |> results()
        {status, _, message} -> error(Codec.name(:error, status), message)
      end
    end
  end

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
    with {:ok, functions} <- Loader.functions(), do: fun.(elem(invoke(name, functions, []), 0))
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
    if quick?(name, arguments),
      do: NIF.call_quick(functions[name], arguments),
      else: NIF.call_dirty(functions[name], arguments)
  end

  defp quick?(:evt_synchronize_for, [_event, timeout]), do: timeout == 0
  defp quick?(name, _arguments), do: ABI.blocking(name) == :never and name not in @long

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
