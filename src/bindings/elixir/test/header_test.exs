defmodule GpuEvent.HeaderTest do
  use GpuEvent.Case
  alias GpuEvent.{ABI, Codec}

  @path Path.expand("../../../../include/gpuevent/gpuevent.h", __DIR__)
  @header Regex.replace(~r{/\*.*?\*/}s, File.read!(@path), "")

  test "the constants are the header's", %{scratch: scratch} do
    ours =
      for {group, constants} <- ABI.constants(), {name, value} <- constants do
        prefix = if group in [:event, :queue, :other], do: "evt", else: "evt_#{group}"
        {String.upcase("#{prefix}_#{name}"), value}
      end

    macros = for [_, name] <- Regex.scan(~r/#define (EVT_\w+)/, @header), do: name
    missing = macros -- Enum.map(ours, &elem(&1, 0))
    assert Enum.reject(missing, &(&1 =~ ~r/^EVT_(MAX_|VERSION_|API$|OK$|INVALID_HANDLE$)/)) == []

    major = Version.parse!(Mix.Project.config()[:version]).major
    others = [{"EVT_OK", 0}, {"EVT_INVALID_HANDLE", "UINT64_MAX"}, {"EVT_VERSION_MAJOR", major}]
    assert_in_c(for({name, value} <- ours ++ others, do: "#{name} == #{value}"), scratch)
  end

  test "the struct layouts are the header's", %{scratch: scratch} do
    declared = for [_, name] <- Regex.scan(~r/typedef struct (\w+) \{/, @header), do: :"#{name}"
    assert Enum.sort(declared) == Enum.sort(Map.keys(ABI.structs()))

    for {struct, fields} <- ABI.structs() do
      {conditions, size} =
        Enum.flat_map_reduce(fields, 0, fn {field, type}, offset ->
          member = "((#{struct}*)0)->#{field}"

          {[
             "offsetof(#{struct}, #{field}) == #{offset}",
             "sizeof(#{member}) == #{Codec.size(type)}",
             "_Generic(#{member}, #{c_type(type)}: 1, default: 0)"
           ], offset + Codec.size(type)}
        end)

      ["sizeof(#{struct}) == #{size}" | conditions]
    end
    |> List.flatten()
    |> assert_in_c(scratch)
  end

  test "the signatures are the header's" do
    declared =
      for [_, name, parameters] <- Regex.scan(~r/EVT_API [\w *]+ (evt_\w+)\(([^)]*)\)/, @header),
          into: %{} do
        {:"#{name}", for(text <- String.split(parameters, ","), text != "void", do: shape(text))}
      end

    for {name, parameters} <- ABI.functions() do
      assert {name, Enum.flat_map(parameters, &shapes/1)} == {name, declared[name]}
    end

    # The NIF reads the last error itself; the others block or belong to one OS thread.
    assert Enum.sort(Map.keys(declared) -- Map.keys(ABI.functions())) ==
             ~w(evt_context_pop evt_context_push evt_last_driver_error evt_last_error evt_record
                evt_status_name evt_stream_synchronize evt_synchronize)a
  end

  defp assert_in_c(conditions, scratch) do
    file = Path.join(scratch, "check.c")
    lines = for condition <- conditions, do: ~s[_Static_assert(#{condition}, "#{condition}");\n]
    File.write!(file, [~s(#include "#{@path}"\n) | lines])
    cc!(["-std=c11", "-fsyntax-only", file])
  end

  defp c_type({:enum, _}), do: "int32_t"
  defp c_type({:bits, _}), do: "uint32_t"
  defp c_type({:chars, _}), do: "char*"
  defp c_type(:text), do: "const char*"

  defp c_type(type),
    do: [i32: "int32_t", u32: "uint32_t", i64: "int64_t", u64: "uint64_t", f64: "double"][type]

  defp shape(text) do
    cond do
      text =~ ~r/void\* / or text =~ ~r/(uint64_t|size_t) / -> :u64
      text =~ ~r/const / -> :input
      text =~ ~r/[*\[]/ -> :output
      text =~ "uint32_t " -> :u32
      text =~ ~r/(int32_t|evt_backend) / -> :i32
      text =~ "int64_t " -> :i64
      true -> :handle
    end
  end

  defp shapes(:handles), do: [:input, :u64]
  defp shapes(:text), do: [:input]
  defp shapes({:in, _}), do: [:input]
  defp shapes({:enum, _}), do: [:i32]
  defp shapes({way, _}) when way in [:out, :in_out, :new], do: [:output]

  defp shapes({:rows, type}),
    do: if(Codec.sized?(type), do: [:output, :u64, :u64, :output], else: [:output, :u64, :output])

  defp shapes(type), do: [type]
end
