stress = executable(
  'stress',
  'arena.cpp',
  'limits_test.cpp',
  'model.cpp',
  'model_observing.cpp',
  'model_ordering.cpp',
  'model_test.cpp',
  'race_test.cpp',
  cpp_args: '-DGPUEVENT_SYMBOLS="@0@"'.format(
    meson.project_source_root() / 'tests/abi/symbols.txt',
  ),
  dependencies: [gpuevent_dep, test_support_dep, fake_cuda_dep],
  override_options: ['optimization=1'] + as_one_unit, # so that most of the time goes to the library
)

foreach target, environment : test_targets
  test(
    'stress-' + target,
    stress,
    suite: target == 'gpu' ? 'gpu' : 'stress',
    env: environment,
    depends: test_depends,
    is_parallel: false,
    timeout: 600,
  )
endforeach

scaling = executable('scaling', 'scaling.cpp', dependencies: [gpuevent_dep, threads_dep])
test('scaling', scaling, args: '--quick', suite: 'stress', env: test_targets['host'])

subdir('faults')
