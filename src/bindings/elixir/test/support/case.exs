defmodule GpuEvent.Case do
  @moduledoc false
  use ExUnit.CaseTemplate

  alias GpuEvent.{Event, Stream}

  using do
    quote do
      import GpuEvent.Case
      alias GpuEvent.{Bench, Context, Event, Gate, OCL, Stream, Trace}
    end
  end

  setup do
    scratch = Path.join(System.tmp_dir!(), "gpuevent-#{System.pid()}-#{System.unique_integer()}")
    File.mkdir!(scratch)
    on_exit(fn -> File.rm_rf!(scratch) end)
    %Stream{} = stream = Stream.new(non_blocking: true)
    %{stream: stream, scratch: scratch}
  end

  def backend, do: GpuEvent.Context.info(Stream.context(nil)).backend

  @doc "An event that is complete after `ms` more of the stream's time."
  def mark(stream, ms \\ 0) do
    if ms > 0, do: Stream.delay(stream, ms)
    %Event{} = Event.record(Event.event(), stream: stream)
  end

  def assert_status(result, status) do
    assert GpuEvent.status(result) == status, "expected #{status}, got #{inspect(result)}"
    assert {:error, message} = result
    assert message =~ ~r/^EVT_ERROR_\w+: ./
    message
  end

  @doc "The watches whose one completion the library still owes."
  def watch_count, do: map_size(:sys.get_state(GpuEvent.Notifier).watches)

  def eventually(fun, tries \\ 2000) do
    unless fun.() do
      assert tries > 0, "the condition never held"
      Process.sleep(5)
      eventually(fun, tries - 1)
    end
  end

  @doc "Runs code that must succeed on a node of its own, and gives its output."
  def run_node(code, env \\ []) do
    ebin = Application.app_dir(:gpuevent, "ebin")

    command = [
      "--kill-after=5",
      "20",
      "elixir",
      "-pa",
      ebin,
      "-e",
      "alias GpuEvent.{Context, Event, Stream}\n" <> code
    ]

    {output, status} = System.cmd("timeout", command, env: env, stderr_to_stdout: true)
    assert status == 0, output
    output
  end

  def cc!(args) do
    {output, status} = System.cmd("cc", args, stderr_to_stdout: true)
    assert status == 0, output
  end
end
