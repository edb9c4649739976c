# What `make install` puts in place, and `make package` packs. It works from any prefix.
include(CMakePackageConfigHelpers)
set(CMAKE_INSTALL_LIBDIR lib CACHE PATH "Libraries, under the prefix")
include(GNUInstallDirs)

install(TARGETS stowplan)
file(CREATE_LINK stowplan ${CMAKE_BINARY_DIR}/kubectl-stowplan SYMBOLIC)
install(FILES ${CMAKE_BINARY_DIR}/kubectl-stowplan TYPE BIN)

set_target_properties(libstowplan_shared PROPERTIES EXPORT_NAME stowplan)
set_target_properties(libstowplan PROPERTIES EXPORT_NAME static)
install(TARGETS libstowplan libstowplan_shared EXPORT stowplan INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/stowplan TYPE INCLUDE)
install(EXPORT stowplan NAMESPACE stowplan:: FILE stowplan-config.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/stowplan)
write_basic_package_version_file(stowplan-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_BINARY_DIR}/stowplan-config-version.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/stowplan)
file(RELATIVE_PATH up_to_prefix /${CMAKE_INSTALL_LIBDIR}/pkgconfig /)
configure_file(cmake/stowplan.pc.in stowplan.pc @ONLY)
install(FILES ${CMAKE_BINARY_DIR}/stowplan.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

install(FILES README.md CHANGELOG.md LICENSE SECURITY.md CONTRIBUTING.md TYPE DOC)
install(DIRECTORY docs examples deploy TYPE DOC)

# The program that writes these must run where it is built.
if(NOT CMAKE_CROSSCOMPILING)
  layer(cli/manual cli/commands)
  add_executable(write_manual src/cli/manual/main.c)
  target_link_libraries(write_manual PRIVATE cli_manual program)
  set(manual ${CMAKE_BINARY_DIR}/manual)
  add_custom_command(TARGET write_manual POST_BUILD COMMAND write_manual ${manual})
  install(DIRECTORY ${manual}/ DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 FILES_MATCHING PATTERN *.1)
  install(FILES ${manual}/stowplan.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME stowplan)
  install(FILES ${manual}/stowplan.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
  # Debian's zsh looks in the first under /usr, and every zsh in the second elsewhere.
  foreach(folder vendor-completions site-functions)
    install(FILES ${manual}/_stowplan DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/${folder})
  endforeach()
endif()

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The stowplan project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "cluster scheduler and planner for Kubernetes and Nomad")
set(CPACK_PACKAGE_DESCRIPTION "Decides which node runs each task. It answers questions from a dump of a
cluster, schedules a live one, and replays traces. The C library and its
headers are included.")
set(CPACK_PACKAGE_FILE_NAME stowplan-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
include(CPack)
