# A project of its own, which uses an installed rmtfast:
#
#   cmake -S examples/embed -B build/embed -DCMAKE_PREFIX_PATH=PREFIX
#   cmake --build build/embed && build/embed/embed
cmake_minimum_required(VERSION 3.21)
project(embed LANGUAGES CXX)

find_package(rmtfast 0.2 REQUIRED)

add_executable(embed main.cpp)
target_link_libraries(embed PRIVATE rmtfast::rmtfast)

enable_testing()
add_test(NAME embed COMMAND embed)
