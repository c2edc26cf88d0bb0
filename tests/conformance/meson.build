conformance_sources = files(
  'stream_test.cpp',
)
conformance_deps = [gpuevent_dep, test_support_dep]
conformance_args = []

# Each may add to the three lists above, and to test_depends.
subdir('cpp')
subdir('cuda')
subdir('opencl')

conformance = executable(
  'conformance',
  conformance_sources,
  cpp_args: conformance_args,
  link_args: is_variable('gpuevent_lib') ? [] : ['-Wl,--unresolved-symbols=ignore-all'],
  dependencies: conformance_deps,
  override_options: test_options,
)

foreach suite, environment : test_targets
  test(
    'conformance-' + suite,
    conformance,
    suite: suite,
    env: environment,
    depends: test_depends,
    is_parallel: suite != 'gpu',
    timeout: 600,
  )
endforeach
