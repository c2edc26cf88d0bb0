# frozen_string_literal: true

require_relative 'library'

module GpuEvent
  # The library's functions. Each releases the GVL, unless the header says that it never blocks.
  module Native
    LIBRARY = Library.load

    ABI::FUNCTIONS.each do |name, (result, arguments, blocking)|
      Library.function(LIBRARY, name, arguments, result, blocking: blocking != :never).attach(self, name.to_s)
    end
  end
  private_constant :Native
end
