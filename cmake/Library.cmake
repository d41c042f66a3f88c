# rmtfast::rmtfast, shared or static as BUILD_SHARED_LIBS says.
#
# Eigen's inline functions have one name but different bodies under different vector flags: its
# allocator changes alignment, for one. A linker keeps one body for each name, so both kinds of
# library make their copies local, and a program built with other flags never shares them.
find_package(LAPACK REQUIRED)

include(CheckSourceCompiles)
include(CMakePushCheckState)
cmake_push_check_state(RESET)
set(CMAKE_REQUIRED_LIBRARIES LAPACK::LAPACK Threads::Threads)
check_source_compiles(CXX [[extern "C" void dtpqrt_(); int main() { dtpqrt_(); }]]
                      RMTFAST_LAPACK_HAS_TPQRT)
cmake_pop_check_state()
if(NOT RMTFAST_LAPACK_HAS_TPQRT)
  target_compile_definitions(rmtfast_objects PRIVATE RMTFAST_OLD_LAPACK)
endif()

if(NOT BUILD_SHARED_LIBS AND CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF")
  # Link the objects into one, then turn its hidden symbols into local ones. Unique symbols and
  # link-time optimisation would both escape that.
  set(sealed ${PROJECT_BINARY_DIR}/$<CONFIG>/rmtfast${CMAKE_CXX_OUTPUT_EXTENSION})
  add_custom_command(
    OUTPUT ${sealed}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${PROJECT_BINARY_DIR}/$<CONFIG>
    COMMAND ${CMAKE_LINKER} -r --force-group-allocation $<TARGET_OBJECTS:rmtfast_objects>
            -o ${sealed}
    COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${sealed}
    DEPENDS rmtfast_objects $<TARGET_OBJECTS:rmtfast_objects>
    COMMENT "Making rmtfast's internal symbols local"
    COMMAND_EXPAND_LISTS VERBATIM)
  add_library(rmtfast STATIC ${sealed})
  set_target_properties(rmtfast PROPERTIES LINKER_LANGUAGE CXX)
else()
  add_library(rmtfast $<TARGET_OBJECTS:rmtfast_objects>)
endif()
add_library(rmtfast::rmtfast ALIAS rmtfast)

if(CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF")
  set_target_properties(rmtfast_objects PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
  target_compile_options(rmtfast_objects PRIVATE -fno-lto $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)
  if(BUILD_SHARED_LIBS)
    set(exports ${CMAKE_CURRENT_LIST_DIR}/exports.map)
    target_link_options(rmtfast PRIVATE LINKER:--version-script=${exports})
    set_target_properties(rmtfast PROPERTIES LINK_DEPENDS ${exports})
  endif()
endif()

configure_file(${CMAKE_CURRENT_LIST_DIR}/version.hpp.in include/rmtfast/version.hpp @ONLY)
target_include_directories(rmtfast PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include>
  $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)
target_compile_features(rmtfast PUBLIC cxx_std_17)
target_link_libraries(rmtfast
  PUBLIC Eigen3::Eigen PRIVATE LAPACK::LAPACK Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(rmtfast PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
