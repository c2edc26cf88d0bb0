# frozen_string_literal: true

require_relative 'abi'

module GpuEvent
  # Finds and loads libgpuevent. Loading it starts no driver.
  module Library
    SONAME = "libgpuevent.so.#{ABI::VERSION_MAJOR}".freeze
    CURE = "install the library, or set GPUEVENT_LIBRARY to a #{SONAME}".freeze
    RTLD_NOLOAD = 4

    class << self
      def load
        library = find
        version = function(library, :evt_version, [], :uint32).call
        check_version(library.name, version >> 16, (version >> 8) & 0xff)
        library
      end

      def function(library, name, arguments, result, blocking: false)
        address = library.find_function(name.to_s)
        raise LoadError, "#{library.name} has no #{name}; #{CURE}" if address.nil? || address.null?

        FFI::Function.new(result, arguments.map { FFI.find_type(_1) }, address, blocking:)
      end

      private

      def find
        named = ENV.fetch('GPUEVENT_LIBRARY', '')
        return dlopen(named) unless named.empty?

        bundled = File.join(__dir__, SONAME)
        already_loaded || dlopen(File.exist?(bundled) ? bundled : SONAME)
      rescue LoadError => e
        raise LoadError, "cannot load libgpuevent: #{e.message}; #{CURE}"
      end

      # Two copies would refuse each other's handles, so share one that is there already.
      def already_loaded
        dlopen(SONAME, RTLD_NOLOAD)
      rescue LoadError
        nil
      end

      def dlopen(name, flags = 0)
        FFI::DynamicLibrary.open(name, FFI::DynamicLibrary::RTLD_NOW | flags)
      end

      def check_version(file, major, minor)
        wanted = [ABI::VERSION_MAJOR, ABI::VERSION_MINOR]
        return if major == wanted[0] && minor >= wanted[1]

        age = ([major, minor] <=> wanted).negative? ? 'old' : 'new'
        raise LoadError, "#{file} is too #{age}: it is version #{major}.#{minor}, and this gem " \
                         "needs #{wanted.join('.')} or a later #{wanted[0]}.x; #{CURE}"
      end
    end
  end
  private_constant :Library
end
