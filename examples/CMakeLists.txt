# Each NAME.c, and each folder NAME with a main.c, is one program. The folder's other files form the library
# NAME_parts, with those of NAME_folder, which it shares with other programs.
# NAME_packages lists the pkg-config packages that a program needs, and NAME_libraries other targets.
# NAME_models lists StableHLO files of its folder to turn into C; such a program does not link Tenon.
set(controller_models controller cost_gradient)
set(embed_packages jansson libpcre2-8 libutf8proc)
set(embed_folder language)
set(fashion_mnist_packages zlib)
set(gpt2_packages jansson libpcre2-8)
set(gpt2_folder language)
set(llama_packages ${gpt2_packages})
set(llama_folder language)

# An installed copy of this folder is a project of its own: cmake -S THIS_FOLDER -B examples && cmake --build examples
cmake_minimum_required(VERSION 3.20)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  project(TenonExamples LANGUAGES C)
  find_package(Tenon REQUIRED HINTS ${CMAKE_CURRENT_SOURCE_DIR}/../../..)
  find_package(PkgConfig REQUIRED)
  add_compile_options(-O2)
  set(CMAKE_C_STANDARD 11)
else()
  set(packages_are REQUIRED)
endif()

set(tutorial_test_labels host) # its training takes too long under an emulator
set(data_parallel_packages zlib)
set(data_parallel_libraries fashion_mnist_parts)
if(TARGET Tenon::mpi)
  list(APPEND data_parallel_libraries Tenon::mpi)
  set_source_files_properties(data_parallel/main.c PROPERTIES COMPILE_DEFINITIONS HAS_MPI)
  set(data_parallel_test_arguments mpi)
endif()

add_library(example_settings INTERFACE)
target_link_libraries(example_settings INTERFACE Tenon::tenon m)
target_include_directories(example_settings INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(example_settings INTERFACE EXAMPLES_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
add_custom_target(examples)

file(GLOB programs CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c */main.c)
foreach(program ${programs})
  string(REGEX REPLACE "(/main)?\\.c$" "" name ${program})
  if(${name}_models AND CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
    continue() # the tenon program cannot run here
  endif()
  set(libraries example_settings ${${name}_libraries})
  if(${name}_packages)
    pkg_check_modules(${name}_pc ${packages_are} IMPORTED_TARGET ${${name}_packages})
    if(NOT ${name}_pc_FOUND)
      message(WARNING "Leaving out ${name}, which needs the development files of: ${${name}_packages}")
      continue()
    endif()
    list(APPEND libraries PkgConfig::${name}_pc)
  endif()
  add_executable(${name} ${program})
  add_dependencies(examples ${name})

  foreach(model ${${name}_models})
    set(folder ${CMAKE_CURRENT_BINARY_DIR}/${name}_models)
    set(text ${CMAKE_CURRENT_SOURCE_DIR}/${name}/${model}.mlir)
    add_custom_command(OUTPUT ${folder}/${model}.c ${folder}/${model}.h DEPENDS ${text} Tenon::cli
                       COMMAND Tenon::cli compile ${text} --name ${model} -o ${folder} VERBATIM)
    target_sources(${name} PRIVATE ${folder}/${model}.c)
    target_include_directories(${name} PRIVATE ${folder})
    set(libraries m)
  endforeach()

  set(patterns ${name} ${${name}_folder})
  list(TRANSFORM patterns APPEND /*.c)
  file(GLOB parts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${patterns})
  list(REMOVE_ITEM parts ${program})
  if(parts)
    add_library(${name}_parts STATIC ${parts})
    target_link_libraries(${name}_parts PUBLIC ${libraries})
    set(libraries ${name}_parts)
  endif()
  target_link_libraries(${name} PRIVATE ${libraries})

  # A script tests/examples/NAME.sh gets the program's path, then NAME_test_arguments.
  if(TENON_TESTS AND EXISTS ${PROJECT_SOURCE_DIR}/tests/examples/${name}.sh)
    tenon_launcher(launcher ${name})
    tenon_add_test(examples_${name} COMMAND sh ${PROJECT_SOURCE_DIR}/tests/examples/${name}.sh ${launcher}
                                            ${${name}_test_arguments} LABELS ${${name}_test_labels})
  endif()
endforeach()
