# The headers, the library and a relocatable package for find_package(rmtfast).
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/rmtfast)

# A LAPACK outside the system's directories must still be found at run time.
set_target_properties(rmtfast PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS rmtfast EXPORT rmtfast INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY cpp/include/rmtfast ${PROJECT_BINARY_DIR}/include/rmtfast TYPE INCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/rmtfast)
install(EXPORT rmtfast NAMESPACE rmtfast:: FILE rmtfastTargets.cmake DESTINATION ${package_dir})

get_target_property(library_type rmtfast TYPE)
configure_file(${CMAKE_CURRENT_LIST_DIR}/rmtfastConfig.cmake.in package/rmtfastConfig.cmake @ONLY)
write_basic_package_version_file(package/rmtfastConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package_dir})
