defmodule GpuEvent.Context do
  @moduledoc """
  A device's context. What was made from one works on after it is destroyed.

  Where a context is optional, the default is the CUDA context that is current on the scheduler's
  thread, else device 0's primary one. Processes move between threads, so name the context if
  other NIFs of the node use other devices. For the same reason there is no push or pop.
  """

  alias GpuEvent.Native

  @enforce_keys [:ref]
  defstruct [:ref]

  @type t :: %__MODULE__{ref: reference()}

  @doc "Opens the device's shared context: on CUDA the primary one, which the CUDA runtime uses too."
  @spec open(GpuEvent.backend(), non_neg_integer()) :: t() | GpuEvent.error()
  def open(backend \\ :cuda, device \\ 0),
    do: Native.get(:evt_context_open, [backend, device], &%__MODULE__{ref: &1})

  @doc "Borrows a `CUcontext` or `cl_context`, which must outlive all that is made from it."
  @spec wrap(non_neg_integer(), GpuEvent.backend()) :: t() | GpuEvent.error()
  def wrap(native, backend \\ :cuda),
    do: Native.get(:evt_context_wrap, [backend, native], &%__MODULE__{ref: &1})

  @doc "Lends the `CUcontext` or `cl_context`. The host backend has none."
  @spec native(t()) :: non_neg_integer() | GpuEvent.error()
  def native(%__MODULE__{ref: ref}), do: Native.get(:evt_context_native, [ref])

  @doc "The context's device."
  @spec info(t()) :: GpuEvent.device_info() | GpuEvent.error()
  def info(%__MODULE__{ref: ref}), do: Native.get(:evt_context_info, [ref])

  @doc "Waits until all the context's work is done. It holds a dirty scheduler meanwhile."
  @spec synchronize(t()) :: t() | GpuEvent.error()
  def synchronize(%__MODULE__{ref: ref} = context),
    do: with(:ok <- Native.call(:evt_context_synchronize, [ref]), do: context)

  @doc "Releases the handle now. Later use gives `EVT_ERROR_INVALID_HANDLE`."
  @spec destroy(t()) :: :ok | GpuEvent.error()
  def destroy(%__MODULE__{ref: ref}), do: Native.destroy(:evt_context_destroy, ref)
end
