file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(joulemark_cli ${sources})
set_target_properties(joulemark_cli PROPERTIES OUTPUT_NAME joulemark)
joulemark_program(joulemark_cli)
