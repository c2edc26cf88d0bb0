raw_cuda_dep = declare_dependency(
  link_with: static_library(
    'raw_cuda',
    'raw.cpp',
    'raw_graphs.cpp',
    include_directories: test_support_includes,
    override_options: test_options,
  ),
  dependencies: test_support_dep,
)

conformance_deps = [raw_cuda_dep] + conformance_deps
conformance_sources += files(
  'bench_clocks_test.cpp',
  'bench_other_streams_test.cpp',
  'bench_work_test.cpp',
  'context_test.cpp',
  'default_context_test.cpp',
  'driver_graph_test.cpp',
  'driver_test.cpp',
  'graph_test.cpp',
  'interop_test.cpp',
  'ipc_test.cpp',
  'lifetime_test.cpp',
  'loading_test.cpp',
  'other_drivers_test.cpp',
  'strangers_test.cpp',
  'timing_test.cpp',
  'trace_fault_test.cpp',
  'trace_graph_test.cpp',
  'trace_harm_test.cpp',
  'trace_kernels_test.cpp',
)

test(
  'long-run',
  executable(
    'long_run',
    'long_run_test.cpp',
    dependencies: [raw_cuda_dep, gpuevent_dep],
    export_dynamic: true,
    override_options: test_options,
  ),
  suite: 'fake',
  env: test_targets['fake'],
  depends: test_depends,
  timeout: 120,
)

graph_zones = executable(
  'graph_zones',
  'graph_zones_test.cpp',
  cpp_args: [assertion_arg, '-fno-sanitize=vptr'], # the library has no type information
  dependencies: [raw_cuda_dep, gpuevent_objects_dep],
  override_options: test_options,
)
foreach suite : ['fake', 'gpu']
  test(
    'graph-zones-' + suite,
    graph_zones,
    suite: suite,
    env: test_targets[suite],
    depends: test_depends,
    is_parallel: suite != 'gpu',
  )
endforeach

# For another toolkit's headers, configure with CUDA_PATH naming the folder that holds include/.
toolkit = run_command('sh', '-c', 'printf %s "${CUDA_PATH:-/usr/local/cuda}"', check: true).stdout()
toolkit_args = ['-isystem', toolkit / 'include']
has_cuda_12 = cxx.compiles(
  '#include <cuda.h>\nstatic_assert(CUDA_VERSION >= 12000, "");',
  args: toolkit_args,
  name: 'cuda.h of CUDA 12.0 or later',
)
if has_cuda_12
  declarations = executable(
    'cuda_declarations',
    'declarations_test.cpp',
    cpp_args: toolkit_args,
    include_directories: [private_includes, test_support_includes],
  )
  test('cuda-declarations', declarations, suite: 'abi')
else
  skipping = 'echo "SKIPPED (needs the CUDA toolkit): cuda-declarations"; exit 77'
  test('cuda-declarations', find_program('sh'), args: ['-c', skipping], suite: 'abi')
endif
