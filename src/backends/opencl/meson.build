opencl_sources = files('absent.cpp')
opencl_deps = []
