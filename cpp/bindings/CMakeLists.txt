find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 3.0 CONFIG REQUIRED)

file(GLOB bindings CONFIGURE_DEPENDS *.cpp)
pybind11_add_module(_core NO_EXTRAS ${bindings})
target_link_libraries(_core PRIVATE rmtfast_objects)
rmtfast_compile_options(_core)
rmtfast_precompile(_core <pybind11/eigen.h> <pybind11/stl.h>)
set_property(SOURCE module.cpp PROPERTY COMPILE_DEFINITIONS RMTFAST_VERSION="${PROJECT_VERSION}")
if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  # Glue has no hot loops, and compiles much faster this way.
  target_compile_options(_core PRIVATE $<$<CONFIG:Release>:-O1>)
endif()

add_custom_command(
  OUTPUT _blas.c
  COMMAND Python::Interpreter -m cython -3 --module-name rmtfast._blas
          ${CMAKE_CURRENT_SOURCE_DIR}/_blas.pyx -o _blas.c
  DEPENDS _blas.pyx
  VERBATIM)
Python_add_library(_blas MODULE WITH_SOABI ${CMAKE_CURRENT_BINARY_DIR}/_blas.c)

install(TARGETS _core _blas LIBRARY DESTINATION rmtfast)
