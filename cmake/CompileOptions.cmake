# Private options for our own targets. None of them reaches a consumer.
function(rmtfast_compile_options target)
  target_compile_features(${target} PRIVATE cxx_std_17)
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
    # Loops with selects and square roots vectorise only without traps and errno. Unlike
    # fast-math, these flags keep NaN, infinity and the order of sums.
    target_compile_options(${target} PRIVATE
      -fopenmp-simd -fno-trapping-math -fno-math-errno -ffp-contract=fast)
    if(RMTFAST_WERROR)
      target_compile_options(${target} PRIVATE -Wall -Wextra -Werror)
      # On ARM64, GCC reports this falsely inside Eigen's resize.
      if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
        target_compile_options(${target} PRIVATE -Wno-use-after-free)
      endif()
    endif()
  endif()
  if(CMAKE_CXX_COMPILER_ID MATCHES "Clang" AND CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
    target_compile_options(${target} PRIVATE
      -fsanitize-ignorelist=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/sanitizer_ignorelist.txt)
  endif()
endfunction()

# Under CMAKE_UNITY_BUILD, each directory is one unit, so Eigen's templates are instantiated once.
function(rmtfast_unity_by_directory target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH directory)
    cmake_path(RELATIVE_PATH directory BASE_DIRECTORY ${PROJECT_SOURCE_DIR}/cpp/src)
    string(MAKE_C_IDENTIFIER ${directory} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# A precompiled header defeats a compiler cache, and saves nothing in a unity build.
function(rmtfast_precompile target)
  if(NOT CMAKE_CXX_COMPILER_LAUNCHER AND NOT CMAKE_UNITY_BUILD)
    target_precompile_headers(${target} PRIVATE ${ARGN})
  endif()
endfunction()
