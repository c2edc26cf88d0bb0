# Prints the Elixir rows of the benchmark as Markdown: waits that are all pending at once and end
# over a second, beside a heartbeat. It fails only if a call does; a missed target reads MISS.

defmodule Waits do
  alias GpuEvent.{Context, Event, Stream}

  @streams 4
  @steps 125
  @tolerance_us 500

  def report do
    device = Context.info(Stream.context(nil)).name
    IO.puts("Elixir #{System.version()} on #{device}, #{System.schedulers_online()} schedulers\n")
    # Starts the library's thread, and loads its kernel and our modules.
    measure(fn -> wait(@streams * @steps, 1) end)
    idle = measure(fn -> Process.sleep(1500) end)

    IO.puts("""
    | Concurrent waits | OS threads | 1 ms heartbeat late, us: median | p99 | max \
    | Fixed threads, p99 within #{@tolerance_us} us of idle |
    |---|---|---|---|---|---|\
    """)

    print("none", idle, "")

    for count <- [1000, 10_000] do
      busy = measure(fn -> wait(count, 8) end)
      ok? = busy.threads <= idle.threads and busy.p99 <= idle.p99 + @tolerance_us
      print(count, busy, if(ok?, do: "ok", else: "MISS"))
    end
  end

  defp print(name, sample, verdict) do
    cells = [name, sample.threads, sample.median, sample.p99, sample.max, verdict]
    IO.puts("| #{Enum.join(cells, " | ")} |")
  end

  # Each wait is a process of its own, on an event of its own.
  defp wait(count, step_ms) do
    streams = for _ <- 1..@streams, do: Stream.new(non_blocking: true) |> Stream.delay(1500)
    first = record(hd(streams))

    waiters =
      for _ <- 1..@steps,
          stream <- streams,
          %Stream{} = Stream.delay(stream, step_ms),
          _ <- 1..div(count, @streams * @steps) do
        event = record(stream)
        Task.async(fn -> event |> Event.waitForCompletion() |> Event.query() end)
      end

    await_all_pending(count, first)
    [:complete] = waiters |> Task.await_many(10_000) |> Enum.uniq()
  end

  defp record(stream), do: Event.event(flags: :disable_timing) |> Event.record(stream: stream)

  defp await_all_pending(count, first) do
    {:monitors, waiting} = Process.info(Process.whereis(GpuEvent.Notifier), :monitors)
    Event.query(first) == :pending || raise "only #{length(waiting)} waits began in time"

    if length(waiting) < count do
      Process.sleep(20)
      await_all_pending(count, first)
    end
  end

  defp measure(load) do
    heart = Task.async(fn -> beat(System.monotonic_time(:millisecond) + 1, []) end)
    threads = count_threads(Task.async(load), 0)
    send(heart.pid, :stop)
    late = heart |> Task.await() |> Enum.sort()
    at = &Enum.at(late, trunc(&1 * (length(late) - 1)))
    %{threads: threads, median: at.(0.5), p99: at.(0.99), max: at.(1)}
  end

  defp count_threads(task, most) do
    most = max(most, length(File.ls!("/proc/self/task")))
    if Task.yield(task, 100), do: most, else: count_threads(task, most)
  end

  # Every millisecond is due, so a stall counts once for each beat that it delays.
  defp beat(due_ms, late) do
    Process.send_after(self(), :beat, due_ms, abs: true)

    receive do
      :beat -> beat(due_ms + 1, [System.monotonic_time(:microsecond) - due_ms * 1000 | late])
      :stop -> late
    end
  end
end

Waits.report()
