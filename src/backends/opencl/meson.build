# Only the headers are needed: the loader is opened at run time.
have_opencl = cxx.has_header(
  'CL/cl.h',
  args: '-DCL_TARGET_OPENCL_VERSION=120',
  required: get_option('opencl'),
)

opencl_deps = []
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
