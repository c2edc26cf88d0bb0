defmodule GpuEvent.Application do
  @moduledoc false
  use Application

  @impl true
  @spec start(Application.start_type(), term()) :: {:ok, pid()} | {:error, term()}
  def start(_type, _args) do
    GpuEvent.Watchers.create()
    Supervisor.start_link([GpuEvent.Notifier], strategy: :one_for_one, name: GpuEvent.Supervisor)
  end
end
