# Builds the shared and the static library.
add_library(tenon_settings INTERFACE)
target_include_directories(tenon_settings INTERFACE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(tenon_settings INTERFACE _GNU_SOURCE TENON_VERSION="${PROJECT_VERSION}")
# These follow the user's flags. Fast math would break the numeric promises, and LTO the static library's local names.
target_compile_options(tenon_settings INTERFACE -fPIC -fvisibility=hidden -fno-lto -fno-fast-math -ffp-contract=off
                                                -fno-math-errno)
# gcc may address an array from a null base, and would then take the stores that follow for unreachable.
target_compile_options(tenon_settings INTERFACE $<$<C_COMPILER_ID:GNU>:-fno-delete-null-pointer-checks>)
target_link_libraries(tenon_settings INTERFACE ${tenon_libraries})

file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/*.c)
set(isa_sources ${sources})
list(FILTER isa_sources INCLUDE REGEX "/src/[a-z]+/isa/")
list(FILTER sources EXCLUDE REGEX "/src/[a-z]+/(isa|generator)/")
# Code that only builds graphs or reads and writes text loses little time to being small.
set(small_sources ${sources})
set(small_folders array builder codegen/c codegen/math compile/graph compile/load decompose device dispatch format nn
                  op/[a-z]+ standalone transform)
list(JOIN small_folders "|" small_folders)
list(FILTER small_sources INCLUDE REGEX "/src/(${small_folders})/")
list(FILTER small_sources EXCLUDE REGEX "/src/array/(elementwise|promote)\\.c$")
set_source_files_properties(${small_sources} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)
# What the generator of the eager loops shares with the library.
set(codegen_pattern "/src/(codegen/(ir|math|c)/[^/]+|base/(cpu|error|lock|memory|table|text)|ir/(primitives|shape))\\.c$")
set(codegen_sources ${sources})
list(FILTER codegen_sources INCLUDE REGEX ${codegen_pattern})
list(FILTER sources EXCLUDE REGEX ${codegen_pattern})

# Adds the C code for the messages in FOLDER/NAME.proto to the sources.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/protobuf)
function(tenon_add_messages folder name)
  set(code ${PROJECT_BINARY_DIR}/protobuf/${name}.pb-c)
  add_custom_command(OUTPUT ${code}.c ${code}.h
    COMMAND ${tenon_protoc} --c_out=${PROJECT_BINARY_DIR}/protobuf -I${folder} ${folder}/${name}.proto
    DEPENDS ${folder}/${name}.proto VERBATIM)
  set_source_files_properties(${code}.c PROPERTIES COMPILE_OPTIONS -w)
  set(sources ${sources} ${code}.c PARENT_SCOPE)
endfunction()
tenon_add_messages(${PROJECT_SOURCE_DIR}/src/format/checkpoint bundle)
tenon_add_messages(${PROJECT_SOURCE_DIR}/src/format/onnx onnx)
include(${CMAKE_CURRENT_LIST_DIR}/xla.cmake)
target_include_directories(tenon_settings SYSTEM INTERFACE ${PROJECT_BINARY_DIR}/protobuf ${TENON_DLPACK_INCLUDE_DIR}
                                                           ${TENON_SNAPPY_INCLUDE_DIR})

# What the PJRT plugin does without, which is all that needs a library other than xxHash.
set(not_in_pjrt "/src/(backend/xla/|dispatch/|format/(checkpoint|dlpack|executable|onnx)|jit/saved|nn/|standalone/)|pb-c")
if(TENON_PJRT_ONLY)
  list(FILTER sources EXCLUDE REGEX ${not_in_pjrt})
endif()

add_library(tenon_objects OBJECT ${sources})
target_link_libraries(tenon_objects PRIVATE tenon_settings)
add_library(tenon_codegen OBJECT ${codegen_sources})
target_link_libraries(tenon_codegen PRIVATE tenon_settings)
# The library carries the text of the kernels, to paste in front of generated code. No list of dependencies shows
# that to a compiler cache, so a hash of the text goes on the command line.
file(GLOB_RECURSE kernel_files ${PROJECT_SOURCE_DIR}/src/kernels/*.[ch])
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${kernel_files})
set(kernels_hash "")
foreach(file ${kernel_files})
  file(SHA1 ${file} file_hash)
  string(SHA1 kernels_hash "${kernels_hash}${file_hash}")
endforeach()
set(kernels_folder ${PROJECT_SOURCE_DIR}/src/kernels)
set(kernels_archive ${PROJECT_BINARY_DIR}/kernels.zip)
file(GLOB_RECURSE carried RELATIVE ${kernels_folder} ${kernels_folder}/*.[ch])
list(FILTER carried EXCLUDE REGEX "^(math/|runtime\\.h)")
execute_process(COMMAND ${CMAKE_COMMAND} -E tar cf ${kernels_archive} --format=zip --mtime=2000-01-01 ${carried}
                WORKING_DIRECTORY ${kernels_folder} COMMAND_ERROR_IS_FATAL ANY)
set_source_files_properties(${PROJECT_SOURCE_DIR}/src/codegen/c/prelude.c
                            ${PROJECT_SOURCE_DIR}/src/compile/load/source.c
                            ${PROJECT_SOURCE_DIR}/src/standalone/kernel_text.c PROPERTIES
  COMPILE_DEFINITIONS
  "KERNELS_FOLDER=\"${kernels_folder}\";KERNELS_ARCHIVE=\"${kernels_archive}\";KERNELS_HASH=${kernels_hash}")
set(object_targets tenon_objects tenon_codegen)
set(objects $<TARGET_OBJECTS:tenon_objects> $<TARGET_OBJECTS:tenon_codegen>)

# The eager loops are printed from the vector IR. What the generator writes does not depend on the machine that runs it.
set(TENON_LOOP_GENERATOR tenon_loop_generator
    CACHE STRING "For a cross build with no emulator: a native build's tenon_loop_generator")
add_executable(tenon_loop_generator ${PROJECT_SOURCE_DIR}/src/interpret/generator/main.c)
target_link_libraries(tenon_loop_generator PRIVATE tenon_codegen tenon_settings)
if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR AND TARGET "${TENON_LOOP_GENERATOR}")
  message(FATAL_ERROR "A cross build of Tenon runs a program: set CMAKE_CROSSCOMPILING_EMULATOR, or set "
                      "TENON_LOOP_GENERATOR to the path of tenon_loop_generator in a native build")
endif()

# Files in a folder named isa are built once for each instruction set. src/base/cpu.c gives the JIT the same flags.
set(isas baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND isas avx2 avx512)
  set(avx2_flags -mavx2 -mfma -mf16c)
  set(avx512_flags ${avx2_flags} -mavx512f -mavx512vl -mavx512bw -mavx512dq)
endif()
foreach(isa ${isas})
  set(loops ${PROJECT_BINARY_DIR}/elementwise_loops_${isa}.c)
  add_custom_command(OUTPUT ${loops} COMMAND ${TENON_LOOP_GENERATOR} ${isa} ${loops}
                     DEPENDS ${TENON_LOOP_GENERATOR} VERBATIM)
  # Printed code has been optimised already.
  set_source_files_properties(${loops} PROPERTIES COMPILE_OPTIONS
                              "-O1;-g0;-fno-asynchronous-unwind-tables;-falign-loops=32;-Wno-shadow;-Wno-unused;-Wno-unused-parameter")
  if(isa STREQUAL avx512) # it is the last, and AVX2's build of this serves it as well
    list(FILTER isa_sources EXCLUDE REGEX /linalg_small)
  endif()
  add_library(tenon_${isa} OBJECT ${isa_sources} ${loops})
  target_link_libraries(tenon_${isa} PRIVATE tenon_settings)
  target_compile_options(tenon_${isa} PRIVATE ${${isa}_flags})
  target_compile_definitions(tenon_${isa} PRIVATE TNK_ISA=${isa})
  list(APPEND object_targets tenon_${isa})
  list(APPEND objects $<TARGET_OBJECTS:tenon_${isa}>)
endforeach()

# UBSan's checks in the unrolled microkernels take clang minutes to compile. ASan still watches their memory accesses.
if(TENON_SANITIZE)
  set_source_files_properties(${PROJECT_SOURCE_DIR}/src/kernels/isa/contract_micro.c
                              PROPERTIES COMPILE_OPTIONS -fno-sanitize=undefined)
endif()

add_library(tenon SHARED ${objects})
set_target_properties(tenon PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
target_link_libraries(tenon PRIVATE ${tenon_libraries})
# Threads and thread-exit handlers run the library's code, so dlclose must leave it mapped.
target_link_options(tenon PRIVATE -Wl,-Bsymbolic-functions -Wl,-z,nodelete)

# Makes one object of object libraries, with its internal names local, so that they cannot clash with others.
function(tenon_merge_objects merged)
  list(TRANSFORM ARGN REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE parts)
  add_custom_command(OUTPUT ${merged}
    COMMAND ${CMAKE_LINKER} -r -o ${merged} ${parts}
    COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${merged}
    DEPENDS ${ARGN} ${parts} COMMAND_EXPAND_LISTS VERBATIM)
endfunction()

# The ONNX reader is a member of its own in the static library, so that a program that reads no model leaves it out.
set(merged ${PROJECT_BINARY_DIR}/tenon_merged.o)
set(merged_onnx ${PROJECT_BINARY_DIR}/tenon_onnx.o)
set(onnx_pattern "/src/format/onnx/|/onnx[.]pb-c")
add_custom_command(OUTPUT ${merged} ${merged_onnx}
  COMMAND ${CMAKE_LINKER} -r -o ${merged} "$<FILTER:${objects},EXCLUDE,${onnx_pattern}>"
  COMMAND ${CMAKE_LINKER} -r -o ${merged_onnx} "$<FILTER:${objects},INCLUDE,${onnx_pattern}>"
  COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DOBJCOPY=${CMAKE_OBJCOPY} -DCORE=${merged} -DPART=${merged_onnx}
          -P ${CMAKE_CURRENT_LIST_DIR}/share_symbols.cmake
  DEPENDS ${object_targets} ${objects} ${CMAKE_CURRENT_LIST_DIR}/share_symbols.cmake COMMAND_EXPAND_LISTS VERBATIM)
add_library(tenon_static STATIC ${merged} ${merged_onnx})
set_target_properties(tenon_static PROPERTIES OUTPUT_NAME tenon LINKER_LANGUAGE C)
target_link_libraries(tenon_static INTERFACE ${tenon_static_flags})

foreach(library tenon tenon_static)
  add_library(Tenon::${library} ALIAS ${library})
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
endforeach()
