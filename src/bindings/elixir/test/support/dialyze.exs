# Usage: elixir dialyze.exs EBIN CACHE. The PLT holds only the modules that the package calls or
# takes types from, which builds in seconds where all of Erlang and Elixir take minutes.

[ebin, cache] = System.argv()
beams = ebin |> Path.join("*.beam") |> Path.wildcard() |> Enum.map(&String.to_charlist/1)

called =
  for beam <- beams,
      {:ok, {_, imports: imports}} = :beam_lib.chunks(beam, [:imports]),
      {module, _, _} <- imports,
      module != :telemetry and not String.starts_with?(inspect(module), "GpuEvent"),
      do: module

files =
  for module <- Enum.sort(Enum.uniq(called ++ [:elixir, Inspect, Path, Range, String])) do
    :code.where_is_file(~c"#{module}.beam")
  end

key = :erlang.phash2({files, System.version(), :erlang.system_info(:version)})
plt = ~c"#{cache}/#{key}.plt"

unless File.exists?(plt) do
  building = plt ++ ~c".#{System.pid()}"
  :dialyzer.run(analysis_type: :plt_build, output_plt: building, files: files)
  File.rename!(building, plt)
end

flags = [:error_handling, :unknown]
warnings = :dialyzer.run(init_plt: plt, check_plt: false, files: beams, warnings: flags)
# The package calls :telemetry only where a user has installed it.
warnings = Enum.reject(warnings, &match?({_, _, {:unknown_function, {:telemetry, _, _}}}, &1))
Enum.each(warnings, &IO.write(:dialyzer.format_warning(&1)))
System.halt(min(length(warnings), 1))
