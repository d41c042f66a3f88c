find_package(GTest REQUIRED)

# The objects rather than the library, so that tests reach the internals.
file(GLOB tests CONFIGURE_DEPENDS *.cpp)
add_executable(rmtfast_tests ${tests})
target_link_libraries(rmtfast_tests PRIVATE rmtfast_objects LAPACK::LAPACK GTest::gtest_main)
rmtfast_compile_options(rmtfast_tests)
rmtfast_unity_by_directory(rmtfast_tests)

# A level that the processor lacks falls back to the next one down.
foreach(level portable avx2 avx512)
  add_test(NAME core_${level} COMMAND rmtfast_tests --gtest_brief=1)
  set_tests_properties(core_${level} PROPERTIES ENVIRONMENT RMTFAST_SIMD=${level})
endforeach()
