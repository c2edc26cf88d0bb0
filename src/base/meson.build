library_sources += files(
  'job.cpp',
  'per_thread.cpp',
  'process.cpp',
  'scheduling.cpp',
  'status.cpp',
  'time.cpp',
  'worker.cpp',
)
