find_package(GTest REQUIRED)
include(GoogleTest)
joulemark_find_headers(nvml_headers nvml.h nvidia-nvml-dev libnvidia-ml-dev)

# The C++ tests load this copy of the fake; fakes/gpus.py builds its own for everything else.
add_library(fake_nvml SHARED fakes/nvml.cpp fakes/nvml_abi.cpp)
target_link_libraries(fake_nvml PRIVATE nvml_headers joulemark_private)
set_target_properties(fake_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1 UNITY_BUILD OFF)
# Built here only to be checked by the compiler's warnings and by clang-tidy.
add_library(checked_only OBJECT fakes/cuda.cpp fakes/cuda_queue.cpp fakes/curve_steps.c fakes/spenders.c package/main.cpp ../examples/marks.c
                                fuzz/importers.cpp fuzz/recording.cpp fuzz/request.cpp)
target_link_libraries(checked_only PRIVATE joulemark joulemark_private)
set_target_properties(checked_only PROPERTIES UNITY_BUILD OFF)
if(JOULEMARK_SANITIZE)
  set_target_properties(checked_only PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

file(GLOB sources CONFIGURE_DEPENDS unit/*.cpp)
if(JOULEMARK_SANITIZE STREQUAL "thread")
  list(FILTER sources INCLUDE REGEX "/(marks|meter)_test.cpp$")  # The others have one thread.
endif()
add_executable(unit_tests ${sources})
target_link_libraries(unit_tests PRIVATE joulemark joulemark_private GTest::gtest_main
                                         -Wl,--no-as-needed fake_nvml)
gtest_discover_tests(unit_tests DISCOVERY_MODE PRE_TEST
                     PROPERTIES ENVIRONMENT JOULEMARK_SOCKET=${CMAKE_CURRENT_BINARY_DIR}/no-daemon)
