# frozen_string_literal: true

module GpuEvent
  VERSION = '1.0.0'
end
