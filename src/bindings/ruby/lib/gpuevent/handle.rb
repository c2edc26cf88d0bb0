# frozen_string_literal: true

require_relative 'calls'
require_relative 'values'

module GpuEvent
  # Owns one library handle, until #destroy or garbage collection.
  class Handle
    class << self
      # A public class's `new` takes what its users know, and `adopt` takes the handle.
      alias adopt new
      private :adopt, :new

      private

      # Yields the pointer for the new handle. Like File.open, given a block it yields the object,
      # destroys it afterwards, and returns the block's value.
      def make(user_block = nil, &)
        # An interrupt between the call and the finalizer would leak the handle.
        object = Thread.handle_interrupt(Object => :never) { adopt(Calls.out(:uint64, &)) }
        return object unless user_block

        begin
          user_block.call(object)
        ensure
          object.destroy
        end
      end

      # Made here so that it does not refer to the object.
      def finalizer(cell) = ->(_id) { cell.pop&.then { release(_1) } }
    end

    def initialize(handle)
      @cell = [handle] # shared with the finalizer, and not frozen when the object is
      ObjectSpace.define_finalizer(self, self.class.__send__(:finalizer, @cell))
    end

    # Releases it without waiting for the GPU. Any later use raises DestroyedError.
    def destroy
      Thread.handle_interrupt(Object => :never) { @cell.pop&.then { self.class.__send__(:release, _1) } }
      nil
    end

    def destroyed? = @cell.empty?

    def inspect = "#<#{self.class} #{destroyed? ? 'destroyed' : format('%#x', handle)}>"

    def marshal_dump = raise(TypeError, "cannot dump a #{self.class}")

    private

    def handle
      @cell.first || raise(DestroyedError.new("destroyed #{self.class}", status: :INVALID_HANDLE))
    end

    def initialize_copy(_other)
      # The copy has our finalizer already, and would release the original's handle.
      ObjectSpace.undefine_finalizer(self)
      raise TypeError, "cannot copy a #{self.class}"
    end
  end
  private_constant :Handle
end
