unit = executable(
  'unit',
  'containers_test.cpp',
  'measure_test.cpp',
  'pacer_test.cpp',
  cpp_args: '-fno-sanitize=vptr', # the library has no type information
  dependencies: [test_support_dep, gpuevent_objects_dep],
  override_options: test_options,
)
test('unit', unit, suite: 'unit', timeout: 120)
