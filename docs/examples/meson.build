examples = {
  'quick_start': executable('quick_start', 'quick_start.cpp', dependencies: gpuevent_dep),
  'time_kernel': executable('time_kernel', 'time_kernel.c', dependencies: [gpuevent_dep, dl_dep]),
  'epoll_loop': executable('epoll_loop', 'epoll_loop.c', dependencies: gpuevent_dep),
  'fan_out': executable(
    'fan_out',
    'fan_out.cpp',
    dependencies: gpuevent_dep,
    override_options: ['cpp_std=c++17'],
  ),
  'plugin': shared_module('plugin', 'plugin/plugin.c', name_prefix: '', dependencies: gpuevent_dep),
  'plugin_host': executable('plugin_host', 'plugin/host.c', dependencies: dl_dep),
}

subdir('opencl')
