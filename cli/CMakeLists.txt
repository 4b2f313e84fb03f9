# The tenon program. Installed, it finds the library by its own place, so the tree can be moved.
file(GLOB cli_sources CONFIGURE_DEPENDS *.c)
add_executable(tenon_cli ${cli_sources})
target_link_libraries(tenon_cli PRIVATE tenon)
file(RELATIVE_PATH library_from_program ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(tenon_cli PROPERTIES OUTPUT_NAME tenon RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
                                           INSTALL_RPATH "$ORIGIN/${library_from_program}")
install(TARGETS tenon_cli)
