# frozen_string_literal: true

# Order, wait for and time GPU work.
#
# Arguments that are lengths of time are in seconds; measured times are in milliseconds. Wherever a
# stream is taken, 0 and nil mean the default stream.
module GpuEvent
end

require_relative 'gpuevent/version'
require_relative 'gpuevent/bench'
require_relative 'gpuevent/context'
require_relative 'gpuevent/event'
require_relative 'gpuevent/opencl'
require_relative 'gpuevent/stream'
require_relative 'gpuevent/trace'
