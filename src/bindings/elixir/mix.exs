defmodule Mix.Tasks.Compile.Gpuevent do
  @moduledoc false
  # Builds the NIF, and puts the library beside it if the package holds it or its source.
  use Mix.Task.Compiler

  @library "libgpuevent.so.1"

  @impl true
  def run(_args) do
    priv = Path.join(Mix.Project.app_path(), "priv")
    File.mkdir_p!(priv)
    if library = packed_library() || built_library(), do: install(library, priv)
    nif = Path.join(priv, "gpuevent_nif.so")
    if stale?("c_src/nif.c", nif), do: {compile_nif("c_src/nif.c", nif), []}, else: {:noop, []}
  end

  def compile_nif(source, target) do
    [cc | flags] = OptionParser.split(System.get_env("CC", "cc"))
    include = Path.join(:code.root_dir(), "usr/include")

    run!(
      cc,
      flags ++
        ~w(-std=c11 -O2 -shared -fPIC -pthread -Wl,-z,nodelete) ++
        ["-I", include, source, "-o", target, "-ldl"]
    )
  end

  defp packed_library, do: if(File.exists?("native/#{@library}"), do: "native/#{@library}")

  defp built_library do
    root = Path.expand("../../..")
    build = Path.join(Mix.Project.app_path(), "meson")

    if System.get_env("GPUEVENT_LIBRARY", "") == "" and
         File.exists?(Path.join(root, "include/gpuevent/gpuevent.h")) and
         System.find_executable("meson") do
      unless File.exists?(Path.join(build, "build.ninja")) do
        Mix.shell().info("Building #{@library}")
        run!("meson", ["setup", build, root | ~w(-Dtests=disabled -Dcli=false -Dexamples=false)])
      end

      run!("meson", ["compile", "-C", build])
      Path.join([build, "src", @library])
    end
  end

  # Writing over a library that a running node has mapped would crash that node.
  defp install(library, priv) do
    target = Path.join(priv, @library)

    if File.read(target) != File.read(library) do
      File.rm(target)
      File.cp!(library, target)
    end
  end

  defp stale?(source, target) do
    not File.exists?(target) or File.stat!(source).mtime >= File.stat!(target).mtime
  end

  defp run!(program, args) do
    System.find_executable(program) || Mix.raise("gpuevent needs #{program} to compile")
    {output, status} = System.cmd(program, args, stderr_to_stdout: true)
    if status == 0, do: :ok, else: Mix.raise("#{program} failed for gpuevent:\n#{output}")
  end
end

defmodule GpuEvent.MixProject do
  use Mix.Project

  @version "1.1.0"
  @files ~w(mix.exs README.md c_src lib)

  def project do
    [
      app: :gpuevent,
      version: @version,
      elixir: "~> 1.14",
      description: "Order, wait for and time GPU work, without blocking a scheduler.",
      compilers: [:gpuevent | Mix.compilers()],
      package: [licenses: ["MIT"], files: @files, links: %{}],
      aliases: [pack: &pack/1]
    ]
  end

  def application, do: [mod: {GpuEvent.Application, []}, extra_applications: [:logger]]

  # `mix pack LIBRARY DIR` writes a package that holds the library, for use as a path dependency.
  defp pack([library, dir]) do
    name = "gpuevent-#{@version}"
    added = [{"native/libgpuevent.so.1", library}, {"LICENSE", "../../../LICENSE"}]
    files = added ++ Enum.map(@files, &{&1, &1})
    entries = for {inside, source} <- files, do: {~c"#{name}/#{inside}", ~c"#{source}"}
    archive = Path.join(dir, name <> ".tar.gz")

    case :erl_tar.create(archive, entries, [:compressed, :dereference]) do
      :ok -> Mix.shell().info(archive)
      {:error, reason} -> Mix.raise("cannot write #{archive}: #{:erl_tar.format_error(reason)}")
    end
  end

  defp pack(_args), do: Mix.raise("usage: mix pack LIBRARY DIR")
end
