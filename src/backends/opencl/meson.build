# Only the headers are needed: the loader is opened at run time.
have_opencl = cxx.has_header(
  'CL/cl.h',
  args: '-DCL_TARGET_OPENCL_VERSION=120',
  required: get_option('opencl'),
)

if have_opencl
  opencl_sources = files(
    'backend.cpp',
    'context.cpp',
    'delay.cpp',
    'devices.cpp',
    'errors.cpp',
    'events.cpp',
    'loader.cpp',
    'probes.cpp',
    'queues.cpp',
  )
else
  opencl_sources = files('absent.cpp')
endif

# For the example and the tests, which make OpenCL calls of their own. The versioned name needs no
# development package.
opencl_loader_dep = dependency('', required: false)
if have_opencl and cc.links('int main(void) { return 0; }', args: '-l:libOpenCL.so.1', name: 'libOpenCL.so.1')
  opencl_loader_dep = declare_dependency(link_args: '-l:libOpenCL.so.1')
endif
