# The command, the static libraries, their headers, and what find_package(grille) reads.
include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/grille)

list(FILTER layers EXCLUDE REGEX cli)
list(TRANSFORM layers PREPEND grille_ OUTPUT_VARIABLE libraries)
set_target_properties(grille_all PROPERTIES EXPORT_NAME grille)
install(TARGETS grille_all ${libraries} EXPORT grille-targets)
install(EXPORT grille-targets NAMESPACE grille:: DESTINATION ${package_folder})
install(TARGETS grille)
install(DIRECTORY include/grille TYPE INCLUDE)

write_basic_package_version_file(grille-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/grille-config.cmake cmake/dependencies.cmake ${PROJECT_BINARY_DIR}/grille-config-version.cmake
        DESTINATION ${package_folder})
