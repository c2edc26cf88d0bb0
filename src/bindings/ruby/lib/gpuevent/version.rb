# frozen_string_literal: true

module GpuEvent
  VERSION = '1.1.0'
end
