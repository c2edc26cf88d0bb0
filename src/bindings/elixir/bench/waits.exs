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
    # A rehearsal loads everything, and shows how long the streams must be held at first.
    {rehearsal_us, _} = :timer.tc(fn -> wait(10_000, 200, 0.01) end)
    idle = measure(fn -> with :ok <- Process.sleep(1500), do: 0 end)

    IO.puts("""
    | Waits | Pending at once | OS threads | 1 ms heartbeat late, us: median | p99 | max \
    | Fixed threads, p99 within #{@tolerance_us} us of idle |
    |---|---|---|---|---|---|---|\
    """)

    print(0, idle, "")

    for count <- [1000, 10_000] do
      busy = measure(fn -> wait(count, 300 + 3 * rehearsal_us / 1000 * count / 10_000, 8) end)
      undisturbed? = busy.threads <= idle.threads and busy.p99 <= idle.p99 + @tolerance_us
      print(count, busy, if(busy.pending == count and undisturbed?, do: "ok", else: "MISS"))
    end
  end

  defp print(count, sample, verdict) do
    cells = [
      count,
      sample.pending,
      sample.threads,
      sample.median,
      sample.p99,
      sample.max,
      verdict
    ]

    IO.puts("| #{Enum.join(cells, " | ")} |")
  end

  # Each wait is a process of its own, on an event of its own. Gives the most seen pending at once.
  defp wait(count, hold_ms, step_ms) do
    streams = for _ <- 1..@streams, do: Stream.new(non_blocking: true) |> Stream.delay(hold_ms)
    first = record(hd(streams))

    waiters =
      for _ <- 1..@steps,
          stream <- streams,
          %Stream{} = Stream.delay(stream, step_ms),
          _ <- 1..div(count, @streams * @steps) do
        event = record(stream)
        Task.async(fn -> event |> Event.waitForCompletion() |> Event.query() end)
      end

    pending = count_pending(count, first)
    [:complete] = waiters |> Task.await_many(20_000) |> Enum.uniq()
    pending
  end

  defp record(stream), do: Event.event(flags: :disable_timing) |> Event.record(stream: stream)

  defp count_pending(count, first) do
    Process.sleep(20)
    {:monitors, waiting} = Process.info(Process.whereis(GpuEvent.Notifier), :monitors)

    if length(waiting) < count and Event.query(first) == :pending,
      do: count_pending(count, first),
      else: length(waiting)
  end

  defp measure(load) do
    heart = Task.async(fn -> beat(System.monotonic_time(:millisecond) + 1, []) end)
    {pending, threads} = count_threads(Task.async(load), 0)
    send(heart.pid, :stop)
    late = heart |> Task.await() |> Enum.sort()
    at = &Enum.at(late, trunc(&1 * (length(late) - 1)))
    %{pending: pending, threads: threads, median: at.(0.5), p99: at.(0.99), max: at.(1)}
  end

  defp count_threads(task, most) do
    most = max(most, length(File.ls!("/proc/self/task")))

    case Task.yield(task, 100) do
      {:ok, result} -> {result, most}
      nil -> count_threads(task, most)
    end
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
