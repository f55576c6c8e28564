if(SKBUILD)
  # The wheel carries the real executable, so that no interpreter starts in front of it.
  install(TARGETS joulemark_cli joulemarkd RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
  # The executable looks for it beside itself, since `pip install --target` keeps no lib folder.
  install(TARGETS beacons LIBRARY DESTINATION ${SKBUILD_SCRIPTS_DIR})
  install(TARGETS _core _guardian LIBRARY DESTINATION joulemark RUNTIME DESTINATION joulemark)
  install(TARGETS mark LIBRARY DESTINATION ${SKBUILD_DATA_DIR}/lib)
  install(FILES include/joulemark/mark.h DESTINATION ${SKBUILD_DATA_DIR}/include/joulemark)
  return()
endif()

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/joulemark)
install(TARGETS joulemark_cli joulemarkd)
install(TARGETS beacons LIBRARY DESTINATION ${CMAKE_INSTALL_BINDIR})
install(TARGETS joulemark mark EXPORT joulemark-targets)
install(DIRECTORY include/joulemark TYPE INCLUDE)
install(EXPORT joulemark-targets NAMESPACE joulemark:: DESTINATION ${package_folder})
write_basic_package_version_file(joulemark-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/joulemark-config.cmake ${PROJECT_BINARY_DIR}/joulemark-config-version.cmake
        DESTINATION ${package_folder})
