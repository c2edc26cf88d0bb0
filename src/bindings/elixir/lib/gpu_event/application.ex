defmodule GpuEvent.Application do
  @moduledoc false
  use Application

  @impl true
  @spec start(Application.start_type(), term()) :: {:ok, pid()} | {:error, term()}
  def start(_type, _args) do
    GpuEvent.Watchers.create()
    Supervisor.start_link([GpuEvent.Notifier], strategy: :one_for_one, name: GpuEvent.Supervisor)
  end

  # Runs however the supervisor has ended, killed or out of restarts included.
  @impl true
  @spec stop(term()) :: true
  def stop(_state), do: GpuEvent.Watchers.cancel_all()
end
