# frozen_string_literal: true

require_relative 'lib/gpuevent/version'

Gem::Specification.new do |spec|
  spec.name = 'gpuevent'
  spec.version = GpuEvent::VERSION
  spec.summary = 'Order, wait for and time GPU work'
  spec.authors = ['The gpuevent authors']
  spec.license = 'MIT'
  spec.required_ruby_version = '>= 3.1'
  spec.metadata['rubygems_mfa_required'] = 'true'

  # A library copied here before the build goes into the gem, which is then for this platform only.
  library = Dir.glob('lib/gpuevent/libgpuevent.so.1', base: __dir__)
  spec.platform = Gem::Platform::CURRENT unless library.empty?
  spec.files = Dir.glob(%w[lib/**/*.rb sig/*.rbs README.md LICENSE], base: __dir__) + library

  spec.add_dependency 'ffi', '~> 1.15'
end
