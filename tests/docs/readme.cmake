# The README's program is built as it stands there, and must print what its last comment says.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md)
file(READ ${PROJECT_SOURCE_DIR}/README.md readme)
string(REGEX MATCH "```c\n([^`]*)```" found "${readme}")
file(GENERATE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/readme.c CONTENT "${CMAKE_MATCH_1}")
add_executable(readme_program ${CMAKE_CURRENT_BINARY_DIR}/readme.c)
target_link_libraries(readme_program PRIVATE Tenon::tenon)
target_compile_options(readme_program PRIVATE -Wno-unused-parameter)

tenon_launcher(launcher readme_program)
tenon_add_test(docs_readme_test COMMAND sh ${CMAKE_CURRENT_LIST_DIR}/readme.sh ${launcher})
