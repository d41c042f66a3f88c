# A user's project, compiled with other vector flags than rmtfast. It takes the sources in
# RMTFAST_SOURCE by add_subdirectory, or else an installed package.
cmake_minimum_required(VERSION 3.21)
project(consumer VERSION 1 LANGUAGES CXX)
enable_testing()

if(RMTFAST_SOURCE)
  get_cmake_property(cache_before CACHE_VARIABLES)
  set(plain_flags "${CMAKE_CXX_FLAGS}")
  string(APPEND CMAKE_CXX_FLAGS " -march=native")
  add_subdirectory(${RMTFAST_SOURCE} rmtfast)
  set(CMAKE_CXX_FLAGS "${plain_flags}")

  # Only CMake's own records may be new: those of project(), of globs and of packages found.
  get_cmake_property(leaked CACHE_VARIABLES)
  list(REMOVE_ITEM leaked ${cache_before})
  list(FILTER leaked EXCLUDE REGEX
    "^(rmtfast_(.*_DIR|IS_TOP_LEVEL)$|Eigen3_DIR|BLAS_|LAPACK_|CMAKE_HAVE_|FIND_PACKAGE_MESSAGE_)")
  if(RMTFAST_INSTALL)
    list(FILTER leaked EXCLUDE REGEX "CMAKE_INSTALL_|GNUInstallDirs")
  endif()
  if(leaked)
    message(FATAL_ERROR "rmtfast left these in the cache: ${leaked}")
  endif()
else()
  find_package(rmtfast 0.1 REQUIRED)
  add_compile_options(-march=native)

  # Each header compiles alone. All of them include Eigen, so that is parsed once.
  file(GLOB headers ${CMAKE_PREFIX_PATH}/include/rmtfast/*.hpp)
  file(READ ${CMAKE_PREFIX_PATH}/include/rmtfast/rmtfast.hpp umbrella)
  add_library(headers OBJECT)
  foreach(header IN LISTS headers)
    cmake_path(GET header FILENAME name)
    if(NOT name STREQUAL "rmtfast.hpp" AND NOT umbrella MATCHES "rmtfast/${name}")
      message(FATAL_ERROR "rmtfast.hpp does not include ${name}")
    endif()
    file(CONFIGURE OUTPUT alone/${name}.cpp CONTENT "#include <rmtfast/${name}>\n")
    target_sources(headers PRIVATE ${PROJECT_BINARY_DIR}/alone/${name}.cpp)
  endforeach()
  target_link_libraries(headers PRIVATE rmtfast::rmtfast)
  target_precompile_headers(headers PRIVATE <Eigen/Core>)

  # The manual's C++ blocks, in order, are one program.
  file(READ ../../../docs/guides/embed.md manual)
  file(READ ../../../docs/reference/cpp.md reference)
  string(APPEND manual "${reference}")
  set(program "")
  while(manual MATCHES "```cpp\n([^`]*)```(.*)")
    string(APPEND program "${CMAKE_MATCH_1}")
    set(manual "${CMAKE_MATCH_2}")
  endwhile()
  file(GENERATE OUTPUT manual.cpp CONTENT "${program}")
  add_executable(manual ${PROJECT_BINARY_DIR}/manual.cpp)
  target_link_libraries(manual PRIVATE rmtfast::rmtfast)
  add_test(NAME manual COMMAND manual)
endif()

add_executable(other_flags other_flags.cpp)
target_link_libraries(other_flags PRIVATE rmtfast::rmtfast)
target_compile_options(other_flags PRIVATE -O0 -UNDEBUG -Wall -Wextra -Wpedantic -Werror)
add_test(NAME other_flags COMMAND other_flags)

# Reading a property at generation time follows the links, so these are the inherited ones too.
add_test(NAME no_flags_leak COMMAND ${CMAKE_COMMAND} -E echo
  "$<TARGET_PROPERTY:other_flags,COMPILE_OPTIONS>"
  "$<TARGET_PROPERTY:other_flags,COMPILE_DEFINITIONS>"
  "$<TARGET_PROPERTY:other_flags,INCLUDE_DIRECTORIES>")
set_tests_properties(no_flags_leak PROPERTIES FAIL_REGULAR_EXPRESSION "[^a-z0-9]-f[a-z]|RMTFAST_|cpp/src")
