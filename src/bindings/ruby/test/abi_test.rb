# frozen_string_literal: true

require 'test_helper'

# The gem's copy of the header is right, and so is the way that it finds the library.
class AbiTest < GpuEventTest
  INCLUDE = File.expand_path('../../../include', ROOT)
  HEADER = File.read("#{INCLUDE}/gpuevent/gpuevent.h").gsub(%r{/\*.*?\*/}m, '')
  ABI = GpuEvent.const_get(:ABI)
  NATIVE = GpuEvent.const_get(:Native)
  FAMILIES = %i[STREAM STATE BACKEND BENCH APPLIED WARNING STOP].freeze
  C_TYPES = { int32: 'int32_t', uint32: 'uint32_t', int64: 'int64_t', uint64: 'uint64_t', double: 'double',
              pointer: 'const char*' }.transform_keys { FFI.find_type(_1) }
  PRINT_LOADED = 'require "gpuevent"; puts File.read("/proc/self/maps").scan(/\S*libgpuevent\S*/).uniq'
  PRINT_LOAD_ERROR = 'begin; require "gpuevent"; rescue LoadError; puts $!.message; end'

  def test_constants_and_layouts_match_the_header
    claims = constants.map { |name, value| "EVT_#{name} == #{value}" } + layout_claims
    assert_includes claims, 'sizeof(evt_completion) == 16'
    source = claims.map { %(_Static_assert(#{_1}, "#{_1}");\n) }.join
    compile("#include <gpuevent/gpuevent.h>\n#{source}", '-fsyntax-only', "-I#{INCLUDE}")
  end

  def test_no_member_of_a_family_is_missing
    declared = HEADER.scan(/#define EVT_((?:ERROR|#{FAMILIES.join('|')})_\w+)/).flatten
    assert_operator declared.size, :>, 30
    assert_empty declared - constants.keys
  end

  def test_signatures_match_the_header
    declared = HEADER.scan(/(?:evt_status|int32_t) (\w+)\((.*?)\);/m).to_h
    NATIVE::QUICK.merge(NATIVE::BLOCKING).each do |name, types|
      assert_equal (declared.fetch(name.to_s).split(',') - ['void']).map { ffi_type(_1.strip) }, types, name
    end
  end

  def test_the_version_and_the_licence_are_the_projects
    assert_equal HEADER.scan(/#define EVT_VERSION_\w+ (\d+)/).join('.'), GpuEvent::VERSION
    assert_equal File.read("#{INCLUDE}/../LICENSE"), File.read("#{ROOT}/LICENSE")
  end

  def test_the_library_is_looked_for_in_order
    Dir.mktmpdir do |dir|
      FileUtils.cp_r("#{ROOT}/lib", dir)
      named, loaded, bundled, system = %w[named loaded lib/gpuevent system].map { copy_library("#{dir}/#{_1}") }
      env = { 'LD_LIBRARY_PATH' => ["#{dir}/system", *ENV.fetch('LD_LIBRARY_PATH', nil)].join(':') }
      found = lambda { |first, file|
        run_ruby(first + PRINT_LOADED, env.merge('GPUEVENT_LIBRARY' => file), lib: "#{dir}/lib")
      }
      preload = "require 'ffi'; KEPT = FFI::DynamicLibrary.open('#{loaded}', 1);"
      assert_includes found.call(preload, named), named
      assert_equal loaded, found.call(preload, nil)
      assert_equal bundled, found.call('', nil)
      File.delete(bundled)
      assert_equal system, found.call('', nil)
    end
  end

  def test_a_missing_or_wrong_library_is_explained
    Dir.mktmpdir do |dir|
      env = { 'GPUEVENT_LIBRARY' => "#{dir}/wrong.so" }
      assert_match(/wrong\.so.*set GPUEVENT_LIBRARY/m, run_ruby(PRINT_LOAD_ERROR, env))
      { 'int evt_version(void) { return 0x000900; }' => 'too old: it is version 0.9',
        'int evt_version(void) { return 0x020000; }' => 'too new: it is version 2.0',
        'int other;' => 'has no evt_version' }.each do |source, complaint|
        compile(source, '-shared', '-fPIC', '-o', env['GPUEVENT_LIBRARY'])
        assert_includes run_ruby(PRINT_LOAD_ERROR, env), complaint
      end
    end
  end

  private

  def constants
    plain = ABI.constants.to_h { [_1, ABI.const_get(_1)] }.select { |_, value| value.is_a?(Integer) }
    statuses = ABI::STATUSES.each_with_index.to_h.transform_keys { _1 == :OK ? _1 : "ERROR_#{_1}" }
    families = FAMILIES.map { |family| ABI.const_get(family).transform_keys { "#{family}_#{_1.upcase}" } }
    plain.merge(statuses, ABI::EVENT_FLAGS, *families).transform_keys(&:to_s)
  end

  def layout_claims
    ABI.constants.select { ABI.const_get(_1).is_a?(Class) }.flat_map do |name|
      c_name = "evt#{name.to_s.gsub(/[A-Z]/) { "_#{_1.downcase}" }}"
      layout = ABI.const_get(name).new.layout
      ["sizeof(#{c_name}) == #{layout.size}", *layout.fields.flat_map { field_claims(c_name, _1) }]
    end
  end

  def field_claims(struct, field)
    type = C_TYPES.fetch(field.type, "char[#{field.size}]")
    ["offsetof(#{struct}, #{field.name}) == #{field.offset}",
     "__builtin_types_compatible_p(__typeof__(((#{struct}*)0)->#{field.name}), #{type})"]
  end

  def ffi_type(parameter)
    case parameter
    when /^const char\*/ then :string
    when /^evt_backend / then :int32
    when /^(void\*|evt_\w+) / then :uint64
    when /[*\[]/ then :pointer
    else parameter[/size_t|u?int\d+/].to_sym
    end
  end

  def compile(source, *options)
    output, status = Open3.capture2e('cc', '-x', 'c', '-', *options, stdin_data: source)
    assert_predicate status, :success?, output
  end

  def copy_library(folder)
    FileUtils.mkdir_p(folder)
    "#{folder}/libgpuevent.so.1".tap { FileUtils.cp(File.read('/proc/self/maps')[/\S*libgpuevent\S*/], _1) }
  end
end
