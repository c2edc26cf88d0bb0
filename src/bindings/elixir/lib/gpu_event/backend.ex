defmodule GpuEvent.Backend do
  @moduledoc false
  # The backend of a call that names none. The library reads GPUEVENT_BACKEND only for the default
  # context, and has no call that names its choice without making that context.

  alias GpuEvent.{ABI, Native}

  @spec with_default(GpuEvent.backend() | nil, (GpuEvent.backend() -> value)) ::
          value | GpuEvent.error()
        when value: term()
  def with_default(nil, fun) do
    chosen = System.get_env("GPUEVENT_BACKEND", "")
    names = Keyword.keys(ABI.constants().backend)

    cond do
      chosen == "" ->
        fun.(:cuda)

      name = Enum.find(names, &(Atom.to_string(&1) == String.downcase(chosen))) ->
        fun.(name)

      true ->
        advice = "set it to one of #{Enum.join(names, ", ")}"
        Native.error(:invalid_argument, "GPUEVENT_BACKEND is #{inspect(chosen)}; #{advice}")
    end
  end

  def with_default(backend, fun), do: fun.(backend)
end
