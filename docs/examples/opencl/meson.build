if opencl_loader_dep.found()
  time_opencl_kernel = executable(
    'time_opencl_kernel',
    'time_opencl_kernel.c',
    dependencies: [gpuevent_dep, opencl_loader_dep],
  )
  test(
    'example-opencl',
    time_opencl_kernel,
    suite: 'opencl',
    env: {'LSAN_OPTIONS': 'detect_leaks=0'}, # PoCL's compiler leaks
    timeout: 120,
  )
endif
