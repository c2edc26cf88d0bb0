wrapped = ['malloc', 'calloc', 'realloc', 'aligned_alloc', 'free', 'eventfd', 'pthread_create']
fault_sweep = executable(
  'fault_sweep',
  'allocator.cpp',
  'entry_points.cpp',
  'sweep_test.cpp',
  link_args: '-Wl,--wrap=' + ',--wrap='.join(wrapped),
  dependencies: [raw_cuda_dep, gpuevent_objects_dep],
  override_options: test_options,
)
foreach target : ['host', 'fake']
  test(
    'fault-sweep-' + target,
    fault_sweep,
    suite: 'stress',
    env: test_targets[target],
    depends: test_depends,
    timeout: 600,
  )
endforeach

in_flight = executable(
  'in_flight',
  'in_flight_test.cpp',
  dependencies: [raw_cuda_dep, gpuevent_dep],
  override_options: test_options,
)
unload = executable(
  'unload',
  'unload.cpp',
  include_directories: public_includes,
  dependencies: [threads_dep, dl_dep],
)
foreach target : ['fake', 'gpu']
  settings = {
    'suite': target,
    'env': test_targets[target],
    'depends': test_depends,
    'is_parallel': target != 'gpu',
    'timeout': 300,
  }
  test('in-flight-' + target, in_flight, kwargs: settings)
  test('unload-' + target, unload, args: gpuevent_lib, kwargs: settings)
endforeach
