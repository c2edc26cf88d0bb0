# frozen_string_literal: true

require 'gpuevent'

# The driver that the library has opened, real or not.
module Cuda
  class << self
    def in_use? = GpuEvent.backend_info.backend == :cuda

    def call(name, *arguments)
      @driver ||= FFI::DynamicLibrary.open(GpuEvent.backend_info.library, FFI::DynamicLibrary::RTLD_NOW)
      types = arguments.map { _1.is_a?(Integer) ? :uint64 : :pointer }
      result = FFI::Function.new(:int, types, @driver.find_function(name), blocking: true).call(*arguments)
      raise "#{name} gave CUresult #{result}" unless result.zero?
    end

    def out(name, *arguments) = FFI::MemoryPointer.new(:uint64).tap { call(name, _1, *arguments) }.read_uint64
  end
end

# Holds back a stream's later work. The host backend has no gate, so there it is a delay.
class Gate
  PATIENCE = 20 # seconds; reached only when something is wrong
  PAGE = 4096
  MAP_TO_DEVICE = 2

  class << self
    # An unused word of a registered page, and its address on the device.
    def next_word
      register_page unless @page
      offset = 4 * (@used += 1)
      [@page + offset, @device_address + offset]
    end

    private

    def register_page
      memory = FFI::MemoryPointer.new(2 * PAGE).tap { _1.autorelease = false }
      @page = memory + (-memory.address % PAGE)
      Cuda.call('cuMemHostRegister_v2', @page, PAGE, MAP_TO_DEVICE)
      @device_address = Cuda.out('cuMemHostGetDevicePointer_v2', @page, 0)
      @used = 0
    end
  end

  def initialize(stream)
    @word = nil
    Cuda.in_use? ? close(stream) : stream.delay(PATIENCE)
  end

  def open = @word&.write_uint32(1)

  private

  def close(stream)
    stream.context.current do
      @word, address = Gate.next_word
      Cuda.call('cuStreamWaitValue32_v2', stream.native, address, 1, 0)
    end
    Thread.new { sleep(PATIENCE).then { open } }
  end
end
