fake_cuda_dep = declare_dependency(include_directories: ['.', '..'], dependencies: dl_dep)

fake_cuda_lib = shared_library(
  'fakecuda',
  'capture.cpp',
  'clock.cpp',
  'context.cpp',
  'event.cpp',
  'graph.cpp',
  'graph_nodes.cpp',
  'green.cpp',
  'host_function.cpp',
  'ipc.cpp',
  'kernel.cpp',
  'marks.cpp',
  'memory.cpp',
  'process.cpp',
  'stream.cpp',
  'timeline.cpp',
  dependencies: [threads_dep, cc.find_library('rt', required: false)],
  gnu_symbol_visibility: 'inlineshidden',
  override_options: as_one_unit,
  link_args: ['-Wl,-z,nodelete', '-Wl,-Bsymbolic-functions'],
)
