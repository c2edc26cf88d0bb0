defmodule GpuEvent.OCL do
  @moduledoc """
  Whether OpenCL is there, and the switch for it. It takes the calls of `Evision.OCL`, and has
  snake_case names for them. The questions load the OpenCL driver.
  """

  alias GpuEvent.Native

  defstruct [:ref]

  @typedoc "As in Evision, no call makes or takes one."
  @type t :: %__MODULE__{ref: reference()}

  for {evision, name, doc} <- [
        {:haveOpenCL, :have_opencl, "Whether a platform exists."},
        {:useOpenCL, :use_opencl, "Whether a device is usable and the switch is on."},
        {:haveAmdBlas, :have_amd_blas, "Whether OpenCL is there, and clBLAS loads and sets up."},
        {:haveAmdFft, :have_amd_fft, "Whether OpenCL is there, and clFFT gives its version."}
      ] do
    @doc doc
    @spec unquote(name)() :: boolean() | GpuEvent.error()
    def unquote(name)(), do: Native.ask(unquote(:"evt_#{name}"), &(&1 != 0))

    @doc "Evision's name for `#{name}/0`. It has no named arguments."
    @spec unquote(evision)(keyword()) :: boolean() | GpuEvent.error()
    def unquote(evision)(named_args \\ []) do
      Keyword.validate!(named_args, [])
      unquote(name)()
    end
  end

  @doc """
  Waits until every live queue that gpuevent made or wrapped is drained. It has no named
  arguments.
  """
  @spec finish(keyword()) :: :ok | GpuEvent.error()
  def finish(named_args \\ []) do
    Keyword.validate!(named_args, [])
    Native.call(:evt_opencl_finish, [])
  end

  @doc "Sets the switch for the whole node. Existing objects work on."
  @spec set_use_opencl(boolean() | [flag: boolean()]) :: :ok | GpuEvent.error()
  def set_use_opencl(flag: flag), do: set_use_opencl(flag)

  def set_use_opencl(flag) when is_boolean(flag),
    do: Native.call(:evt_set_use_opencl, [if(flag, do: 1, else: 0)])

  @doc "Evision's name for `set_use_opencl/1`."
  @spec setUseOpenCL(boolean() | [flag: boolean()]) :: :ok | GpuEvent.error()
  def setUseOpenCL(flag), do: set_use_opencl(flag)
end
