defmodule GpuEvent.Comparison do
  @moduledoc """
  A candidate against a baseline, from `GpuEvent.Bench.compare/3`.

  `ratio` is the candidate's time over the baseline's, or `nil` if either had no work. `ratio_low`
  and `ratio_high` bound it with 99% confidence. `baseline_ms` and `candidate_ms` are the medians of
  `rounds` samples each. The other fields are as in `GpuEvent.Bench`.
  """

  alias GpuEvent.Bench

  @derive {Inspect, only: [:verdict, :ratio, :ratio_low, :ratio_high, :warnings]}
  defstruct ~w(verdict ratio ratio_low ratio_high baseline_ms candidate_ms rounds applied warnings
               stop_reason clock_mhz)a

  @type t :: %__MODULE__{
          verdict: :faster | :slower | :same | :unsure,
          ratio: float() | nil,
          ratio_low: float(),
          ratio_high: float() | :infinity,
          baseline_ms: float(),
          candidate_ms: float(),
          rounds: pos_integer(),
          applied: [Bench.correction()],
          warnings: [Bench.warning()],
          stop_reason: Bench.stop_reason(),
          clock_mhz: float() | nil
        }
end
