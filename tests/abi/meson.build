test(
  'a client of version 1.0',
  executable(
    'client-1.0',
    'v1.0/client.c',
    include_directories: include_directories('v1.0'),
    link_with: gpuevent_lib,
  ),
  suite: 'abi',
  timeout: 300,
)

# Instrumentation adds needs and constructors of its own.
if get_option('b_sanitize') != 'none' or get_option('b_coverage')
  subdir_done()
endif

tripwire = shared_module('tripwire', 'tripwire.c')
abi_env = {
  'CC': ' '.join(cc.cmd_array()),
  'CXX': ' '.join(cxx.cmd_array()),
  'GPUEVENT_LIBRARY': gpuevent_lib.full_path(),
  'GPUEVENT_CUDA_LIBRARY': tripwire.full_path(),
  'GPUEVENT_OPENCL_LIBRARY': tripwire.full_path(),
  'PROJECT_VERSION': meson.project_version(),
}

foreach name, arguments : {
  'the binary': [files('binary_test.py')],
  'the generated files': [files('../../src/bindings/generate'), '--check'],
  'the generator': [files('generator_test.py')],
  'the headers': [files('header_test.py')],
  'the layers': [files('layers_test.py')],
  'loading is quiet': [files('loading_test.py'), 'Quiet'],
  'unloading': [files('loading_test.py'), 'Unloading'],
  'two copies': [files('loading_test.py'), 'TwoCopies'],
}
  test(
    name,
    find_program('python3'),
    args: ['-B', arguments],
    env: abi_env,
    depends: [gpuevent_lib, tripwire],
    suite: 'abi',
    timeout: 300,
  )
endforeach
