defmodule Mix.Gpuevent.Package do
  @moduledoc false
  # Writes packages, and finds this machine's binaries in one. They are under native/:
  #
  #   ARCH/libgpuevent.so.1, ARCH/gpuevent_nif-VERSION.so   in a release
  #   libgpuevent.so.1                                      from `mix pack`

  alias Mix.Gpuevent.Tools

  @library "libgpuevent.so.1"

  # With the number that an ELF header gives each.
  @architectures [{"x86_64", 62}, {"aarch64", 183}]

  @spec library() :: Path.t() | nil
  def library,
    do: Enum.find(["native/#{platform()}/#{@library}", "native/#{@library}"], &File.exists?/1)

  @doc "A NIF loads only in a VM whose NIF interface is at least the one that it was compiled for."
  @spec nif() :: Path.t() | nil
  def nif do
    Enum.find(Path.wildcard("native/#{platform()}/gpuevent_nif-*.so"), fn file ->
      "gpuevent_nif-" <> needed = Path.basename(file, ".so")
      Version.match?("#{:erlang.system_info(:nif_version)}.0", "~> #{needed}")
    end)
  end

  @doc "`mix pack LIBRARY DIR`: a package that holds this library. Installing it compiles the NIF."
  @spec pack([String.t()]) :: :ok
  def pack([library, dir]),
    do: write(Path.join(dir, "#{name()}.tar.gz"), [{"native/#{@library}", library}])

  def pack(_args), do: Mix.raise("usage: mix pack LIBRARY DIR")

  @doc "For the script `pack`: a package that needs no compiler."
  @spec pack_release([String.t()]) :: :ok
  def pack_release([out, native, scratch]) do
    binaries =
      for {arch, machine} <- @architectures, File.dir?(folder = Path.join(native, arch)) do
        nif = Path.join(scratch, "#{arch}.so")
        Tools.compile_nif(Path.wildcard("c_src/*.c"), nif, [Path.join(folder, "cc"), "-s"])
        library = Path.join(folder, @library)
        check_machine(library, machine, "#{library} is not a library for #{arch}")
        check_machine(nif, machine, "#{folder}/cc does not compile for #{arch}")
        nif_name = "gpuevent_nif-#{:erlang.system_info(:nif_version)}.so"
        [{"native/#{arch}/#{@library}", library}, {"native/#{arch}/#{nif_name}", nif}]
      end

    if binaries == [], do: Mix.raise("#{native} has neither an x86_64 nor an aarch64 folder")
    write(Path.join(out, "#{name()}-mix.tar.gz"), Enum.concat(binaries))
  end

  def pack_release(_args), do: Mix.raise("use the script: pack OUT_DIR NATIVE_DIR")

  # A release's binaries need glibc, so a VM on another C library is given a name that matches none.
  defp platform do
    triple = to_string(:erlang.system_info(:system_architecture))
    if triple =~ ~r/-linux(-gnu)?$/, do: hd(String.split(triple, "-")), else: triple
  end

  defp check_machine(file, machine, complaint) do
    unless match?(
             {:ok, <<0x7F, "ELF", _::binary-14, ^machine::little-16, _::binary>>},
             File.read(file)
           ),
           do: Mix.raise(complaint)
  end

  defp name, do: "gpuevent-#{Mix.Project.config()[:version]}"

  defp write(archive, binaries) do
    sources = for file <- Mix.Project.config()[:package][:files], do: {file, file}
    files = [{"LICENSE", "../../../LICENSE"} | binaries] ++ sources
    entries = for {inside, source} <- files, do: {~c"#{name()}/#{inside}", ~c"#{source}"}

    case :erl_tar.create(archive, entries, [:compressed, :dereference]) do
      :ok -> Mix.shell().info(archive)
      {:error, reason} -> Mix.raise("cannot write #{archive}: #{:erl_tar.format_error(reason)}")
    end
  end
end
