for file <- ~w(case crowd driver gate summary),
    do: Code.require_file("support/#{file}.exs", __DIR__)

with {:error, message} <- GpuEvent.Stream.context(nil), do: Mix.raise(message)

nif = Path.join(Mix.Project.build_path(), "driver")
Mix.Gpuevent.Tools.compile_nif([Path.join(__DIR__, "support/driver.c")], nif <> ".so")
GpuEvent.Driver.load(nif)

# A test tagged with what this machine lacks is skipped.
backend = GpuEvent.Case.backend()

present = [
  cuda: backend == :cuda,
  test_driver: GpuEvent.backend_info(backend).library =~ "fakecuda",
  opencl: GpuEvent.OCL.use_opencl()
]

ExUnit.start(
  exclude: for({tag, false} <- present, do: tag),
  formatters: [ExUnit.CLIFormatter, GpuEvent.Summary],
  assert_receive_timeout: 10_000,
  timeout: 30_000
)
