conformance_sources += files('context_test.cpp', 'events_test.cpp', 'measure_test.cpp')

test(
  'cpp-calls',
  executable(
    'cpp_calls',
    'calls_test.cpp',
    include_directories: public_includes,
    cpp_args: ['-Wpedantic', '-Wshadow', '-Wconversion', '-Wold-style-cast'],
    override_options: test_options + ['cpp_std=c++17'],
  ),
  suite: 'unit',
)
