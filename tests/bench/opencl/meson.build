if opencl_loader_dep.found()
  bench_sources += files('opencl.cpp')
  bench_deps += opencl_loader_dep
endif
