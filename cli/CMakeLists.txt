# The tenon program.
file(GLOB cli_sources CONFIGURE_DEPENDS *.c)
add_executable(tenon_cli ${cli_sources})
add_executable(Tenon::cli ALIAS tenon_cli)
target_link_libraries(tenon_cli PRIVATE tenon)
set_target_properties(tenon_cli PROPERTIES OUTPUT_NAME tenon EXPORT_NAME cli)
if(top_level)
  set_target_properties(tenon_cli PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()
