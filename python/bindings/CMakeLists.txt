execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_STRIP_TRAILING_WHITESPACE OUTPUT_VARIABLE nanobind_ROOT)
find_package(nanobind CONFIG REQUIRED)
nanobind_add_module(_core NB_STATIC NB_SUPPRESS_WARNINGS NOMINSIZE batch_sizes.cpp layers.cpp module.cpp optimize.cpp pipeline.cpp region_type.cpp
                    report.cpp serving.cpp tracker.cpp)
target_link_libraries(_core PRIVATE joulemark joulemark_private)
joulemark_cold(_core)
set_source_files_properties(region_type.cpp tracker.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON
                                       COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
# These warnings are for our own code.
target_compile_options(nanobind-static PRIVATE -w $<$<CONFIG:Release>:-O1>)
# The mark client leaves handlers for fork and thread exit behind.
target_link_options(_core PRIVATE -Wl,-z,nodelete)
# Or the standard library's templates would be exported, and looked up at each import.
target_link_options(_core PRIVATE -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
joulemark_gather_features(_core)

# The package has its own, because it cannot know where pip has put `joulemark`.
add_executable(_guardian guardian.cpp)
joulemark_program(_guardian)

# A package that runs from the build folder, once the Python files are linked into it.
set(package ${PROJECT_BINARY_DIR}/package/joulemark)
set_target_properties(_core _guardian PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package}
                                                 RUNTIME_OUTPUT_DIRECTORY ${package})
