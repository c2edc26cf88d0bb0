subdir('backends/opencl')

library_sources = opencl_sources + files(
  'api/bench.cpp',
  'api/context.cpp',
  'api/event.cpp',
  'api/library.cpp',
  'api/notifier.cpp',
  'api/opencl.cpp',
  'api/stream.cpp',
  'api/trace.cpp',
  'backends/backend.cpp',
  'backends/backend_choice.cpp',
  'backends/cuda/backend.cpp',
  'backends/cuda/context.cpp',
  'backends/cuda/driver.cpp',
  'backends/cuda/errors.cpp',
  'backends/cuda/instruments.cpp',
  'backends/cuda/ipc.cpp',
  'backends/cuda/known_contexts.cpp',
  'backends/cuda/mark_nodes.cpp',
  'backends/cuda/marks.cpp',
  'backends/host/host.cpp',
  'base/job.cpp',
  'base/per_thread.cpp',
  'base/process.cpp',
  'base/status.cpp',
  'base/time.cpp',
  'base/worker.cpp',
  'bench/bench.cpp',
  'bench/bench_plan.cpp',
  'bench/calibration.cpp',
  'bench/corrections.cpp',
  'bench/gate.cpp',
  'bench/inspector.cpp',
  'bench/ratio.cpp',
  'bench/sample_set.cpp',
  'bench/sampler.cpp',
  'bench/settling.cpp',
  'bench/sm_clock.cpp',
  'bench/statistics.cpp',
  'clock/anchor_chain.cpp',
  'clock/device_clock.cpp',
  'clock/mark_board.cpp',
  'clock/mark_log.cpp',
  'clock/probes.cpp',
  'core/context.cpp',
  'core/default_context.cpp',
  'core/stream.cpp',
  'core/stream_label.cpp',
  'events/event.cpp',
  'events/event_slot.cpp',
  'events/marker.cpp',
  'events/ordering.cpp',
  'events/pool.cpp',
  'events/query.cpp',
  'events/record.cpp',
  'handles/handle.cpp',
  'trace/captured_graph.cpp',
  'trace/duration_histogram.cpp',
  'trace/keeper.cpp',
  'trace/kernel_name.cpp',
  'trace/open_zones.cpp',
  'trace/output_file.cpp',
  'trace/pending_zones.cpp',
  'trace/recorder.cpp',
  'trace/replays.cpp',
  'trace/stamp.cpp',
  'trace/trace.cpp',
  'trace/trace_json.cpp',
  'trace/trace_plan.cpp',
  'trace/tracks.cpp',
  'trace/zone_clock.cpp',
  'trace/zone_log.cpp',
  'wait/errand.cpp',
  'wait/notifier.cpp',
  'wait/pacer.cpp',
  'wait/poller.cpp',
  'wait/stream_wait.cpp',
  'wait/synchronize.cpp',
  'wait/watch.cpp',
)

# Without exceptions and its own assertions, no part of the C++ runtime with a global constructor is linked.
language_args = ['-fno-exceptions', '-fno-rtti', '-fno-math-errno', '-U_GLIBCXX_ASSERTIONS']
# Ours are on where someone is looking for a fault: a failed one would end the host program.
checks_invariants = get_option('buildtype') == 'debug' or get_option('b_sanitize') != 'none'
assertion_arg = checks_invariants ? '-UNDEBUG' : '-DNDEBUG'
language_args += assertion_arg
private_includes = [public_includes, include_directories('.')]
library_deps = [threads_dep, dl_dep]

# The hot paths cross files, and only the entry points are public.
inlining_args = []
if cxx.get_id() == 'gcc' and get_option('optimization') in ['2', '3'] and get_option('b_sanitize') == 'none'
  inlining_args = ['-flto=auto', '-ffat-lto-objects', '-fno-reorder-blocks-and-partition']
endif

# Unoptimised, the time goes on parsing headers, so one translation unit is ten times quicker.
as_one_unit = ['unity=on', 'unity_size=1000']
unity_options = get_option('optimization') in ['0', 'plain'] ? as_one_unit : []

gpuevent_objects = static_library(
  'gpuevent_objects',
  library_sources,
  cpp_args: language_args + inlining_args + ['-fno-plt', '-fno-semantic-interposition'],
  include_directories: private_includes,
  dependencies: library_deps,
  gnu_symbol_visibility: 'inlineshidden',
  override_options: ['cpp_std=c++20'] + unity_options,
  pic: true,
)

exports = meson.current_source_dir() / 'api' / 'exports.map'
gpuevent_lib = shared_library(
  'gpuevent',
  link_whole: gpuevent_objects,
  # nodelete: thread-exit and fork handlers, and gates, must outlive a dlclose.
  link_args: inlining_args + [
    '-Wl,--version-script=' + exports,
    '-Wl,-z,nodelete',
    '-static-libstdc++',
    '-static-libgcc',
  ],
  link_depends: exports,
  dependencies: library_deps,
  version: meson.project_version(),
  install: true,
)

gpuevent_dep = declare_dependency(link_with: gpuevent_lib, include_directories: public_includes)
meson.override_dependency('gpuevent', gpuevent_dep)

# For tests that reach inside.
gpuevent_objects_dep = declare_dependency(
  link_with: gpuevent_objects,
  link_args: inlining_args.length() > 0 ? ['-fno-lto'] : [],
  include_directories: private_includes,
  dependencies: library_deps,
)

install_subdir('../include/gpuevent', install_dir: get_option('includedir'))
import('pkgconfig').generate(gpuevent_lib, description: 'Order, wait for and time GPU work')
