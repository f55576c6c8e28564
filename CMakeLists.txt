cmake_minimum_required(VERSION 3.25)
project(joulemark VERSION 0.1.0 LANGUAGES C CXX)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "joulemark reads Linux's sensor interfaces and builds only on Linux.")
endif()

option(JOULEMARK_TESTS "Build the tests and benchmarks" OFF)
option(JOULEMARK_PYTHON "Build the Python extension, as pip always does" OFF)
option(JOULEMARK_FUZZ "Build the fuzz targets, which need clang" OFF)
option(JOULEMARK_MERGED "Compile the library as few files, which is quickest from nothing" OFF)
option(JOULEMARK_WERROR "Turn on warnings, as errors" OFF)
set(JOULEMARK_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
if(JOULEMARK_MERGED)
  set(CMAKE_UNITY_BUILD ON)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
endif()
# -O3 would take a fifth longer to compile.
string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
set(JOULEMARK_COLD_OPTIONS $<$<CONFIG:Release>:-Og>)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_compile_options(-ffunction-sections -fdata-sections -fno-plt)
if(JOULEMARK_WERROR)
  add_compile_options(-Werror -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion
                      -Wno-missing-field-initializers)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # When optimizing, GCC 12 raises the first two falsely inside std::string. The third has it collect
  # its garbage less often.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized --param=ggc-min-heapsize=1500000)
  # Without this, GCC below -O2 does not name the sections by which cmake/features.ld finds hot code.
  add_compile_options(-freorder-functions)
endif()
find_program(JOULEMARK_CCACHE ccache)
if(JOULEMARK_CCACHE AND NOT SKBUILD AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${JOULEMARK_CCACHE})
endif()
if(JOULEMARK_SANITIZE)
  add_compile_options(-fsanitize=${JOULEMARK_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${JOULEMARK_SANITIZE})
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # A check at every use of a pointer doubles GCC's time. The fuzz targets keep these.
    add_compile_options(-fno-sanitize=null,alignment,vptr
                        --param=asan-instrumentation-with-call-threshold=0)
  endif()
endif()

# A compiler cache cannot keep precompiled headers.
if(JOULEMARK_MERGED AND NOT CMAKE_CXX_COMPILER_LAUNCHER AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  set(JOULEMARK_PRECOMPILED ON)
endif()
# For code whose speed nobody notices, which then takes half as long to compile. No other code may use
# these precompiled headers, because GCC takes their level of optimization along.
function(joulemark_cold target)
  target_compile_options(${target} PRIVATE ${JOULEMARK_COLD_OPTIONS})
  if(JOULEMARK_PRECOMPILED)
    target_compile_options(${target} PRIVATE -fPIC)
    target_precompile_headers(${target} REUSE_FROM joulemark_common)
  endif()
endfunction()

include(CheckLinkerFlag)
set(JOULEMARK_FEATURES_SCRIPT -Wl,-T,${PROJECT_SOURCE_DIR}/cmake/features.ld)
check_linker_flag(CXX ${JOULEMARK_FEATURES_SCRIPT} JOULEMARK_LINKER_GATHERS)
function(joulemark_gather_features target)
  if(JOULEMARK_LINKER_GATHERS)
    target_link_options(${target} PRIVATE ${JOULEMARK_FEATURES_SCRIPT})
  endif()
endfunction()

include(GNUInstallDirs)
include(cmake/Dependencies.cmake)
add_subdirectory(src)
add_subdirectory(apps)
if(SKBUILD OR JOULEMARK_PYTHON)
  add_subdirectory(python/bindings)
endif()
include(cmake/Install.cmake)

if(JOULEMARK_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(benchmarks)
endif()
if(JOULEMARK_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
