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
    endif()
  endif()
endfunction()
