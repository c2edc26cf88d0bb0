# frozen_string_literal: true

require_relative 'calls'

module GpuEvent
  # Whether OpenCL is there, the process-wide switch, and finish.
  module OpenCL
    class << self
      # Whether a platform exists.
      def available? = Native.evt_have_opencl == 1

      # Whether a device is usable and the switch is on.
      def enabled? = Native.evt_use_opencl == 1

      # While it is off, no OpenCL context opens. Existing objects work on.
      def enabled=(on)
        Calls.check(Native.evt_set_use_opencl(on ? 1 : 0))
      end

      # Whether clBLAS loads and sets up.
      def amd_blas? = Native.evt_have_amd_blas == 1

      # Whether clFFT loads and gives its version.
      def amd_fft? = Native.evt_have_amd_fft == 1

      # Blocks until every live queue that gpuevent made or wrapped is drained.
      def finish = Calls.aside { Native.evt_opencl_finish }
    end
  end
end
