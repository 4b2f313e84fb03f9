# Each FOLDER/NAME_test.c is one cmocka program, named FOLDER_NAME_test. Tests may use the library's internals.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
set(support_sources ${test_sources})
list(FILTER test_sources INCLUDE REGEX "_test\\.c$")
list(FILTER support_sources INCLUDE REGEX "^support/")

add_library(test_support STATIC ${support_sources} ${objects})
target_link_libraries(test_support PUBLIC tenon_settings PkgConfig::CMOCKA)
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(test_support PUBLIC TEST_SOURCE_DIR="${CMAKE_CURRENT_SOURCE_DIR}"
                                               TEST_BUILD_DIR="${PROJECT_BINARY_DIR}")
target_compile_options(test_support INTERFACE -O1)

foreach(source ${test_sources})
  string(REGEX REPLACE "\\.c$" "" name ${source})
  string(REPLACE "/" "_" name ${name})
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  if(source MATCHES "^cli/")
    add_dependencies(${name} tenon_cli)
  endif()
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600 ENVIRONMENT TENON_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache)
endforeach()

# The install test builds this itself. The target gives clang-tidy its flags.
add_library(install_program OBJECT EXCLUDE_FROM_ALL install/program.c)
target_link_libraries(install_program PRIVATE Tenon::tenon)

add_test(NAME format_commands_test
         COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/format/commands_test.sh $<TARGET_FILE:tenon_cli>)

# A sanitized library exports the sanitizer's names too, and needs its run-time library.
if(NOT TENON_SANITIZE)
  add_test(NAME dispatch_bindings_test
           COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/dispatch/bindings_test.sh $<TARGET_FILE:tenon>)
  add_test(NAME install_test
           COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/install/install_test.sh ${PROJECT_BINARY_DIR} ${CMAKE_C_COMPILER})
  set_tests_properties(install_test PROPERTIES TIMEOUT 600 ENVIRONMENT TENON_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache)
endif()

add_test(NAME transform_command_test COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/transform/command_test.sh
                                             $<TARGET_FILE:tenon_cli>)
set_tests_properties(transform_command_test PROPERTIES ENVIRONMENT TENON_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache)

# Generated code again, for the narrowest vectors and through the other compiler.
function(add_generated_code_test name setting)
  add_test(NAME ${name} COMMAND compile_random_graph_test)
  set_tests_properties(${name} PROPERTIES TIMEOUT 600 ENVIRONMENT
                       "TENON_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache;TENON_TEST_SEEDS=100:7;${setting}")
endfunction()
add_generated_code_test(compile_baseline_test TENON_ISA=baseline)
find_program(CLANG clang)
if(CLANG)
  add_generated_code_test(compile_clang_test TENON_CC=${CLANG})
endif()
