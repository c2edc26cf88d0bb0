defmodule GpuEvent.Loader do
  @moduledoc false
  # Finds the library at the first call into it. A failure is not remembered.

  alias GpuEvent.{ABI, NIF}

  @soname "libgpuevent.so.1"
  @needed {ABI.constants().version[:major], ABI.constants().version[:minor], 0}

  @spec functions() :: {:ok, %{atom() => reference()}} | GpuEvent.error()
  def functions do
    with nil <- :persistent_term.get(__MODULE__, nil), {:ok, _} = loaded <- load() do
      :persistent_term.put(__MODULE__, loaded)
      loaded
    end
  end

  @spec version(integer()) :: {non_neg_integer(), byte(), byte()}
  def version(number),
    do: {div(number, 0x10000), rem(div(number, 0x100), 0x100), rem(number, 0x100)}

  @spec format({non_neg_integer(), byte(), byte()}) :: String.t()
  def format({major, minor, patch}), do: "#{major}.#{minor}.#{patch}"

  defp load do
    packed = Application.app_dir(:gpuevent, ["priv", @soname])
    chosen = System.get_env("GPUEVENT_LIBRARY", "")

    cond do
      chosen != "" -> open(chosen)
      is_list(NIF.open(@soname <> <<0>>, true, [])) -> open(@soname)
      File.exists?(packed) -> open(packed)
      true -> open(@soname)
    end
  end

  defp open(file) do
    names = Map.keys(ABI.functions())

    case NIF.open(file <> <<0>>, false, Enum.map(names, &"#{&1}\0")) do
      reason when is_binary(reason) -> failure("cannot load #{file} (#{reason})")
      found -> check(file, Map.new(Enum.zip(names, found)))
    end
  end

  defp check(file, %{evt_version: nil}), do: failure("#{file} is not the gpuevent library")

  defp check(file, functions) do
    {number, [], _} = NIF.call_quick(functions.evt_version, [])
    found = version(number)
    described = "#{file} is version #{format(found)}"
    needs = "this package needs #{format(@needed)} or a later #{elem(@needed, 0)}.x"
    missing = for {name, nil} <- functions, do: name

    cond do
      found < @needed -> failure("#{described}, which is too old: #{needs}")
      elem(found, 0) != elem(@needed, 0) -> failure("#{described}, which is too new: #{needs}")
      missing != [] -> failure("#{described}, but lacks #{hd(missing)}")
      true -> {:ok, functions}
    end
  end

  defp failure(cause),
    do: {:error, "#{cause}. Install gpuevent, or set GPUEVENT_LIBRARY to the path of #{@soname}."}
end
