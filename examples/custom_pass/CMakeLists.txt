# A project of its own, built against an installed mechfuse:
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=<prefix> && cmake --build build
cmake_minimum_required(VERSION 3.22)
project(custom_pass LANGUAGES CXX)

find_package(mechfuse 0.1 REQUIRED)

add_executable(custom_pass custom_pass.cc)
target_link_libraries(custom_pass PRIVATE mechfuse::transforms mechfuse::runtime)
