cmake_minimum_required(VERSION 3.25)
project(joulemark VERSION 0.1.0 LANGUAGES C CXX)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "joulemark reads Linux's sensor interfaces and builds only on Linux.")
endif()

option(JOULEMARK_TESTS "Build the tests and benchmarks" OFF)
option(JOULEMARK_WERROR "Treat warnings as errors" OFF)
set(JOULEMARK_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion
                    -Wno-missing-field-initializers -ffunction-sections -fdata-sections)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # When optimizing, GCC 12 raises these falsely inside std::string.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized)
endif()
if(JOULEMARK_WERROR)
  add_compile_options(-Werror)
endif()
if(JOULEMARK_SANITIZE)
  add_compile_options(-fsanitize=${JOULEMARK_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${JOULEMARK_SANITIZE})
endif()

include(GNUInstallDirs)
include(cmake/Dependencies.cmake)
add_subdirectory(src)
add_subdirectory(apps/cli)
include(cmake/Install.cmake)

if(JOULEMARK_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(benchmarks)
endif()
