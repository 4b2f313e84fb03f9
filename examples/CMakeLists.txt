# Each NAME.c, and each folder NAME with a main.c, is one program. The folder's other files form the library
# NAME_parts. NAME_packages lists the pkg-config packages that a program needs, and NAME_libraries other targets.
set(fashion_mnist_packages zlib)
set(gpt2_packages jansson libpcre2-8)

add_library(example_settings INTERFACE)
target_link_libraries(example_settings INTERFACE Tenon::tenon m)
target_include_directories(example_settings INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
add_custom_target(examples)

file(GLOB programs CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c */main.c)
foreach(program ${programs})
  string(REGEX REPLACE "(/main)?\\.c$" "" name ${program})
  add_executable(${name} ${program})
  add_dependencies(examples ${name})
  set(libraries example_settings ${${name}_libraries})
  if(${name}_packages)
    pkg_check_modules(${name}_pc REQUIRED IMPORTED_TARGET ${${name}_packages})
    list(APPEND libraries PkgConfig::${name}_pc)
  endif()

  file(GLOB parts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${name}/*.c)
  list(REMOVE_ITEM parts ${program})
  if(parts)
    add_library(${name}_parts STATIC ${parts})
    target_link_libraries(${name}_parts PUBLIC ${libraries})
    set(libraries ${name}_parts)
  endif()
  target_link_libraries(${name} PRIVATE ${libraries})

  # A script tests/examples/NAME.sh gets the program's path.
  if(TENON_TESTS AND EXISTS ${PROJECT_SOURCE_DIR}/tests/examples/${name}.sh)
    add_test(NAME examples_${name} COMMAND sh ${PROJECT_SOURCE_DIR}/tests/examples/${name}.sh $<TARGET_FILE:${name}>)
    set_tests_properties(examples_${name} PROPERTIES TIMEOUT 600
                         ENVIRONMENT TENON_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache)
  endif()
endforeach()
