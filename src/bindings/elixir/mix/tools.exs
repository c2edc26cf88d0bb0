defmodule Mix.Gpuevent.Tools do
  @moduledoc false
  # Runs the C compiler and Meson.

  # The NIF's threads never end, so it must never be unloaded.
  @nif_flags ~w(-std=c11 -O2 -shared -fPIC -pthread -fvisibility=hidden -Wl,-z,nodelete)

  @spec compile_nif([Path.t()], Path.t(), [String.t(), ...]) :: :ok
  def compile_nif(sources, target, [cc | flags] \\ OptionParser.split(System.get_env("CC", "cc"))) do
    include = Path.join(:code.root_dir(), "usr/include")
    arguments = flags ++ @nif_flags ++ ["-I", include] ++ sources ++ ["-o", target, "-ldl"]

    with {:error, reason} <- run(cc, arguments) do
      Mix.raise("gpuevent's NIF needs a C compiler and Erlang's headers, but #{reason}")
    end
  end

  @spec run(String.t(), [String.t()]) :: :ok | {:error, String.t()}
  def run(program, arguments) do
    case System.find_executable(program) && System.cmd(program, arguments, stderr_to_stdout: true) do
      nil -> {:error, "#{program} is not installed"}
      {_output, 0} -> :ok
      {output, _status} -> {:error, "#{program} failed:\n#{String.trim_trailing(output)}"}
    end
  end
end
