# frozen_string_literal: true

# Launches a kernel of its own, then times it, awaits it and traces it. It needs an NVIDIA driver,
# but no CUDA toolkit:
#
#     ruby time_kernel.rb [TRACE_FILE]

require 'gpuevent'

# spin(ns) runs until the GPU's clock has moved on by `ns`.
PTX = <<~PTX
  .version 6.0
  .target sm_50
  .address_size 64
  .visible .entry spin(.param .u64 ns) {
      .reg .u64 %length, %now, %until;
      .reg .pred %early;
      ld.param.u64 %length, [ns];
      mov.u64 %now, %globaltimer;
      add.u64 %until, %now, %length;
  AGAIN:
      mov.u64 %now, %globaltimer;
      setp.lt.u64 %early, %now, %until;
      @%early bra AGAIN;
      ret;
  }
PTX

begin
  DRIVER_FILE = GpuEvent.backend_info(:cuda).library
rescue GpuEvent::Error => e
  abort "This example needs CUDA: #{e.message}"
end

# The calls that gpuevent leaves to you, from the driver that it has opened.
module Driver
  extend FFI::Library
  ffi_lib DRIVER_FILE
  attach_function :cuModuleLoadData, %i[pointer string], :int, blocking: true
  attach_function :cuModuleGetFunction, %i[pointer pointer string], :int, blocking: true
  attach_function :cuLaunchKernel, [:pointer, *[:uint] * 7, :uint64, :pointer, :pointer], :int, blocking: true

  def self.call(name, *arguments)
    result = public_send(name, *arguments)
    raise "#{name} failed with CUresult #{result}" unless result.zero?
  end

  def self.get(name, *arguments) = FFI::MemoryPointer.new(:pointer).tap { call(name, _1, *arguments) }.read_pointer
end

# The kernel, launched as one block of one thread.
class Spin
  def initialize(stream)
    @stream = stream
    @function = Driver.get(:cuModuleGetFunction, Driver.get(:cuModuleLoadData, PTX), 'spin')
    @nanoseconds = FFI::MemoryPointer.new(:uint64)
    @arguments = FFI::MemoryPointer.new(:pointer).write_pointer(@nanoseconds)
  end

  def launch(microseconds)
    @nanoseconds.write_uint64(microseconds * 1000)
    Driver.call(:cuLaunchKernel, @function, 1, 1, 1, 1, 1, 1, 0, @stream.native, @arguments, nil)
  end
end

context = GpuEvent::Context.new(:cuda)
stream = GpuEvent::Stream.new(:non_blocking, context:)
puts "On #{context.info.name}"

# Your own driver calls need a current context; gpuevent's do not.
context.current do
  spin = Spin.new(stream)
  spin.launch(1) # the first launch is slow
  stream.synchronize(timeout: 10)

  puts "time of a 1 ms kernel: #{GpuEvent.time(stream, timeout: 10) { spin.launch(1000) }.round(3)} ms"
  puts "bench of a 100 us kernel: #{GpuEvent.bench(stream) { spin.launch(100) }}"

  # Other threads run during a wait, and under a Fiber scheduler so do other fibers.
  spin.launch(50_000)
  done = GpuEvent::Event.new.record(stream)
  waiter = Thread.new { done.synchronize(timeout: 10) }
  ticks = 0
  ticks += 1 until waiter.join(0.005)
  puts "awaited a 50 ms kernel: #{done.state}, after #{ticks} ticks of another thread"

  GpuEvent::Trace.new do |trace|
    trace.on_zone { |zone| puts "zone #{zone.name} #{zone.tag}: #{zone.duration_ms.round(3)} ms" }
    [1, 2, 3].each { |step| trace.zone('step', stream, tag: step) { spin.launch(step * 1000) } }
    trace.write(ARGV.fetch(0, 'trace.json'), timeout: 10) # opens in Perfetto
  end
end
