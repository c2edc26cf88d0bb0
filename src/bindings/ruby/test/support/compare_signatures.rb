# frozen_string_literal: true

# Fails if a public method has no signature in sig/, or a signature has no method.

require 'gpuevent'
require 'rbs'

loader = RBS::EnvironmentLoader.new.tap { _1.add(path: Pathname("#{__dir__}/../../sig")) }
builder = RBS::DefinitionBuilder.new(env: RBS::Environment.from_loader(loader).resolve_type_names)
modules = [GpuEvent, *GpuEvent.constants.map { GpuEvent.const_get(_1) }.grep(Module)].uniq

problems = modules.flat_map do |owner|
  *path, last = owner.name.split('::').map(&:to_sym)
  type = RBS::TypeName.new(name: last, namespace: RBS::Namespace.new(path:, absolute: true))
  sides = { '#' => [owner, builder.build_instance(type)],
            '.' => [owner.singleton_class, builder.build_singleton(type)] }
  sides.flat_map do |mark, (holder, definition)|
    written = holder.public_instance_methods(false).reject { _1.end_with?('=') && owner < Struct }
    written = [] if mark == '.' && owner < Struct
    signed = definition.methods.select { |_, method| method.defined_in == type && method.public? }.keys
    (written - definition.methods.keys).map { "#{owner}#{mark}#{_1} has no signature" } +
      (signed - holder.public_instance_methods).map { "#{owner}#{mark}#{_1} has a signature, but is not there" }
  end
end
abort problems.join("\n") unless problems.empty?
