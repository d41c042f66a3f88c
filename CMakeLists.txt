cmake_minimum_required(VERSION 3.21)
project(rmtfast VERSION 0.1.0 LANGUAGES C CXX)

# Development switches exist only where rmtfast is the project being built.
if(PROJECT_IS_TOP_LEVEL)
  option(RMTFAST_PYTHON "Build the Python extension, on SciPy's BLAS, instead of the library" OFF)
  option(RMTFAST_WERROR "Compile with -Wall -Wextra -Werror" OFF)
  option(RMTFAST_TESTS "Build the C++ tests" OFF)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
endif()

# Python wheels keep their CMake packages below site-packages.
set(eigen_hints ${CMAKE_PREFIX_PATH})
list(TRANSFORM eigen_hints APPEND /cmeel.prefix)
if(NOT TARGET Eigen3::Eigen)
  find_package(Eigen3 3.4 REQUIRED NO_MODULE HINTS ${eigen_hints})
endif()
find_package(Threads REQUIRED)

include(cmake/CompileOptions.cmake)

file(GLOB sources CONFIGURE_DEPENDS cpp/src/*/*.cpp)
list(FILTER sources EXCLUDE REGEX "blas_(linked|injected)\\.cpp$")
add_library(rmtfast_objects OBJECT ${sources})
target_include_directories(rmtfast_objects PUBLIC cpp/include cpp/src)
target_link_libraries(rmtfast_objects PUBLIC Eigen3::Eigen Threads::Threads)
rmtfast_compile_options(rmtfast_objects)

if(RMTFAST_PYTHON)
  target_sources(rmtfast_objects PRIVATE cpp/src/linalg/blas_injected.cpp)
  target_compile_definitions(rmtfast_objects PUBLIC RMTFAST_API=)
  add_subdirectory(cpp/bindings)
else()
  target_sources(rmtfast_objects PRIVATE cpp/src/linalg/blas_linked.cpp)
  include(cmake/Library.cmake)
endif()
