add_library(joulemark STATIC)
add_library(joulemark::joulemark ALIAS joulemark)
target_include_directories(joulemark PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                            $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(joulemark PUBLIC cxx_std_20)
target_link_libraries(joulemark PRIVATE Threads::Threads ZLIB::ZLIB ${CMAKE_DL_LIBS})

# The private headers, for the folders below and for this project's own programs.
add_library(joulemark_private INTERFACE)
target_include_directories(joulemark_private INTERFACE . ${PROJECT_SOURCE_DIR}/include)
target_include_directories(joulemark_private SYSTEM INTERFACE ${ZLIB_INCLUDE_DIRS})
target_link_libraries(joulemark_private INTERFACE eigen_headers fmt_headers json_headers)

# Much of the compiler's time goes to templates that all folders share. So JOULEMARK_MERGED makes one
# file of each of these groups of sources. Larger files would need too much memory. The first two run
# for each sample, mark or window, and the others are cold. The linker takes a template from the first
# group that has it.
set(groups fit data system others)
set(group_fit "^(analysis|regions|serving|functions|optimize)/")
string(JOIN "|" group_data "^model/" "^textio/" "^base/(clock|text|time)" "^devices/(attribute|cpu_ticks|nvml_sensors)" "^format/(mark_|log_reader|sample_|stack_|frame)"
       "^import/(log_rows|log_survey|power_log|chrome_trace|trace_events|interleaving)" "^record/(counter_trial|poller|recorder|sampler)" "^layers/(tracker|pass_writer)"
       "^meter/(window_[bfs]|history|meter_[is])" "^pipeline/(graph|planner|relaxation)")
set(group_system "^(base|wire|devices|format|record|daemon|pipeline|control|setting_tuning|latency_tuning|pipeline_tuning)/")
set(group_others ".")

function(joulemark_objects target)
  add_library(${target} OBJECT)
  target_link_libraries(${target} PUBLIC joulemark_private)
  target_sources(joulemark PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

if(JOULEMARK_MERGED)
  foreach(group IN LISTS groups)
    joulemark_objects(joulemark_${group})
  endforeach()
endif()

# The other arguments are the folders upstream of it, the only ones whose headers it may include.
# scripts/check-layers reads these calls and enforces that.
function(joulemark_folder name)
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${name}/*.cpp)
  if(NOT JOULEMARK_MERGED OR name STREQUAL "mark")
    joulemark_objects(joulemark_${name})
    target_sources(joulemark_${name} PRIVATE ${sources})
    return()
  endif()
  foreach(group IN LISTS groups)
    set(members ${sources})
    list(FILTER members INCLUDE REGEX "${group_${group}}")
    list(FILTER sources EXCLUDE REGEX "${group_${group}}")
    target_sources(joulemark_${group} PRIVATE ${members})
  endforeach()
endfunction()

joulemark_folder(base)
joulemark_folder(mark)
joulemark_folder(model base)
joulemark_folder(wire base)
joulemark_folder(textio base)
joulemark_folder(devices base model wire)
joulemark_folder(format base mark model)
joulemark_folder(record base mark devices format)
joulemark_folder(daemon base wire devices)
joulemark_folder(import base model textio)
joulemark_folder(stacks base model textio devices format import)
joulemark_folder(analysis base model)
joulemark_folder(regions base model analysis)
joulemark_folder(serving base model analysis regions)
joulemark_folder(functions base model analysis regions)
joulemark_folder(report base model analysis)
joulemark_folder(footprint base textio report)
joulemark_folder(settings base textio devices import report footprint)
joulemark_folder(load base model textio format import analysis regions serving functions report settings)
joulemark_folder(meter base mark model devices format record import analysis regions serving functions report settings load)
joulemark_folder(compare base analysis report)
joulemark_folder(bench base record analysis load meter compare)
joulemark_folder(layers base mark model analysis regions report)
joulemark_folder(figures base textio import analysis regions report settings load compare layers)
joulemark_folder(optimize base)
joulemark_folder(pipeline base textio report)
joulemark_folder(control base wire devices meter optimize)
joulemark_folder(setting_tuning base mark report optimize control)
joulemark_folder(latency_tuning base control setting_tuning)
joulemark_folder(pipeline_tuning base report meter pipeline control)
joulemark_folder(proxy base devices report meter control latency_tuning)

set_source_files_properties(base/version.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON
                            COMPILE_DEFINITIONS JOULEMARK_VERSION="${PROJECT_VERSION}")

if(JOULEMARK_MERGED)
  if(JOULEMARK_PRECOMPILED)
    file(TOUCH ${CMAKE_CURRENT_BINARY_DIR}/common.cpp)
    add_library(joulemark_common OBJECT ${CMAKE_CURRENT_BINARY_DIR}/common.cpp)
    target_link_libraries(joulemark_common PRIVATE joulemark_private)
    target_compile_options(joulemark_common PRIVATE ${JOULEMARK_COLD_OPTIONS})
    target_precompile_headers(joulemark_common PRIVATE ${PROJECT_SOURCE_DIR}/cmake/common.h)
  endif()
  # What runs here is as fast with these as with -O2, which takes a third longer to compile.
  set(hot -O1 -fstrict-aliasing -finline-small-functions -findirect-inlining -ftree-vectorize
          -fvect-cost-model=very-cheap)
  foreach(group fit data)
    target_compile_options(joulemark_${group} PRIVATE "$<$<AND:$<CONFIG:Release>,$<CXX_COMPILER_ID:GNU>>:${hot}>")
  endforeach()
  joulemark_cold(joulemark_system)
  joulemark_cold(joulemark_others)
  set(fit_targets joulemark_fit)
else()
  set(fit_targets joulemark_regions joulemark_serving)
endif()
# Unoptimized, Eigen is too slow for the tests that simulate hundreds of runs.
if(NOT JOULEMARK_SANITIZE STREQUAL "thread")
  foreach(target IN LISTS fit_targets)
    target_compile_options(${target} PRIVATE $<$<CONFIG:Debug>:-O2>)
  endforeach()
endif()

# mark.h alone, for other languages. Linking as C proves that it needs only the C library.
target_compile_options(joulemark_mark PRIVATE -fno-exceptions -fno-rtti -U_GLIBCXX_ASSERTIONS)
add_library(mark SHARED $<TARGET_OBJECTS:joulemark_mark>)
add_library(joulemark::mark ALIAS mark)
set_target_properties(mark PROPERTIES OUTPUT_NAME joulemark_mark LINKER_LANGUAGE C)
target_include_directories(mark INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                          $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# It leaves handlers for fork and thread exit behind, so it must never be unloaded.
target_link_options(mark PRIVATE -Wl,-z,nodelete -Wl,-z,defs -Wl,--as-needed)
target_link_libraries(mark PRIVATE Threads::Threads)
