file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(joulemark_cli ${sources})
set_target_properties(joulemark_cli PROPERTIES OUTPUT_NAME joulemark)
target_link_libraries(joulemark_cli PRIVATE joulemark joulemark_private)
target_link_options(joulemark_cli PRIVATE -Wl,--gc-sections)

# A static C++ runtime starts faster, and works on nodes older than the one that built it.
# Some distributions package it apart from the compiler, so it is not required.
include(CheckLinkerFlag)
check_linker_flag(CXX "-static-libstdc++;-static-libgcc" JOULEMARK_HAS_STATIC_RUNTIME)
if(JOULEMARK_HAS_STATIC_RUNTIME AND NOT JOULEMARK_SANITIZE)
  target_link_options(joulemark_cli PRIVATE -static-libstdc++ -static-libgcc)
endif()
