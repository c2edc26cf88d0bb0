cmake_minimum_required(VERSION 3.19)
project(consumer C)

foreach(wrong_version 0.9 1.999 2 0.1...<1.0.0)
  find_package(gpuevent ${wrong_version} QUIET)
  if(gpuevent_FOUND)
    message(FATAL_ERROR "gpuevent ${gpuevent_VERSION} was taken for ${wrong_version}")
  endif()
endforeach()
find_package(gpuevent 1...<2 REQUIRED)
find_package(gpuevent 1.0 REQUIRED)

add_executable(consumer main.c)
target_link_libraries(consumer PRIVATE gpuevent::gpuevent)
