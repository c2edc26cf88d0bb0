install_data('../api/gpuevent.json', install_dir: get_option('datadir') / 'gpuevent')

# The CMake package. Meson's cmake module would make CMake itself a build dependency.
fs = import('fs')
cmake_dir = get_option('libdir') / 'cmake' / 'gpuevent'

# Paths are relative to the package file where they can be, so that an installation can move.
cmake_include_dir = get_option('prefix') / get_option('includedir')
if not fs.is_absolute(cmake_dir) and not fs.is_absolute(get_option('includedir'))
  cmake_include_dir = '${_gpuevent_here}'
  foreach part : cmake_dir.split('/')
    cmake_include_dir = cmake_include_dir / '..'
  endforeach
  cmake_include_dir = cmake_include_dir / get_option('includedir')
endif

foreach name : ['gpuevent-config.cmake', 'gpuevent-config-version.cmake']
  configure_file(
    input: name + '.in',
    output: name,
    format: 'cmake@',
    configuration: {
      'VERSION': meson.project_version(),
      'MAJOR': meson.project_version().split('.')[0],
      'INCLUDE_DIR': cmake_include_dir,
    },
    install_dir: cmake_dir,
  )
endforeach
