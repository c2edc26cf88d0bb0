defmodule GpuEvent.ExampleTest do
  use GpuEvent.Case

  @tag :cuda
  test "the kernel example times, awaits and traces its kernel", %{scratch: scratch} do
    path = Path.join(scratch, "trace.json")
    command = ~w(--kill-after=3 25 mix run --no-compile examples/time_kernel.exs) ++ [path]

    {output, status} =
      System.cmd("timeout", command, env: [{"MIX_ENV", "test"}], stderr_to_stdout: true)

    assert status == 0, output
    IO.write(["\n", output])

    for method <- ["pair of events", "bench", "zone"] do
      assert [_, us] = Regex.run(~r/^#{method}: (\S+) us$/m, output)
      assert String.to_float(us) > 490
    end

    assert File.read!(path) =~ ~s("name":"spin")
  end
end
