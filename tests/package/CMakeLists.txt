# A separate project, built against the installed package by scripts/check-package.
cmake_minimum_required(VERSION 3.25)
project(consumer CXX)
find_package(joulemark 0.1 REQUIRED)
add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE joulemark::joulemark)

file(READ ../../docs/cpp.md page)
string(REGEX MATCH "```cpp\n([^`]*)```" example "${page}")
file(WRITE ${PROJECT_BINARY_DIR}/example.cpp "${CMAKE_MATCH_1}")
add_executable(example ${PROJECT_BINARY_DIR}/example.cpp)
target_link_libraries(example PRIVATE joulemark::joulemark)
