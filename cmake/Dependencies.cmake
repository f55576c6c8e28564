# Finds the dependencies, in the current Python environment or else on the system.
find_package(Threads REQUIRED)
find_package(Python 3.10 COMPONENTS Interpreter OPTIONAL_COMPONENTS Development.Module)

set(JOULEMARK_HEADER_HINTS "")
if(Python_Interpreter_FOUND)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c "import sys; print(*filter(None, sys.path), sep=';', end='')"
    OUTPUT_VARIABLE python_path)
  foreach(folder IN LISTS python_path)
    list(APPEND JOULEMARK_HEADER_HINTS ${folder}/cmeel.prefix/include
         ${folder}/nlohmann_json/include ${folder}/nvidia/cu13/include)
    list(APPEND CMAKE_PREFIX_PATH ${folder}/cmeel.prefix)
    list(APPEND CMAKE_LIBRARY_PATH ${folder}/cmeel.prefix/lib64)
  endforeach()
endif()

# Defines the interface target `target` for the library that provides `header`.
function(joulemark_find_headers target header pypi debian)
  # Not cached: pip's build environment moves between two builds in one folder.
  find_path(folder ${header} HINTS ${JOULEMARK_HEADER_HINTS} PATH_SUFFIXES eigen3 NO_CACHE)
  if(NOT folder)
    message(FATAL_ERROR "${header} was not found. Run `pip install ${pypi}` or install ${debian}.")
  endif()
  add_library(${target} INTERFACE)
  target_include_directories(${target} SYSTEM INTERFACE ${folder})
endfunction()

joulemark_find_headers(fmt_headers fmt/format.h cmeel-fmt libfmt-dev)
target_compile_definitions(fmt_headers INTERFACE FMT_HEADER_ONLY)
joulemark_find_headers(eigen_headers Eigen/Core cmeel-eigen libeigen3-dev)
joulemark_find_headers(json_headers nlohmann/json.hpp nlohmann-json nlohmann-json3-dev)

# Once installed, joulemark uses the system's libz.so.1, as Python does.
find_package(ZLIB)
if(NOT ZLIB_FOUND)
  message(FATAL_ERROR "zlib was not found. Run `pip install cmeel-zlib` or install zlib1g-dev.")
endif()
