# The CUDA driver loads this into users' programs. Linking as C proves that it needs only the C library.
add_library(beacons MODULE company.cpp injection.cpp stream_follower.cpp)
target_include_directories(beacons PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(beacons PRIVATE -fno-exceptions -fno-rtti -U_GLIBCXX_ASSERTIONS)
set_target_properties(beacons PROPERTIES OUTPUT_NAME joulemark_beacons LINKER_LANGUAGE C
                                         LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
target_link_options(beacons PRIVATE -Wl,-z,nodelete -Wl,-z,defs -Wl,--as-needed)
target_link_libraries(beacons PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
add_dependencies(joulemark_cli beacons)
