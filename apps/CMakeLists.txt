# A static C++ runtime starts faster, and works on nodes older than the one that built it.
# Some distributions package it apart from the compiler, so it is not required.
check_linker_flag(CXX "-static-libstdc++;-static-libgcc" JOULEMARK_HAS_STATIC_RUNTIME)

function(joulemark_program target)
  target_link_libraries(${target} PRIVATE joulemark joulemark_private)
  joulemark_cold(${target})
  target_link_options(${target} PRIVATE -Wl,--gc-sections)
  if(JOULEMARK_HAS_STATIC_RUNTIME AND NOT JOULEMARK_SANITIZE)
    target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc)
  endif()
endfunction()

add_subdirectory(cli)
add_subdirectory(beacons)
add_subdirectory(daemon)
