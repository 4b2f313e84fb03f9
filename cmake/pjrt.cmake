# Builds the PJRT plugin, which uses Tenon's public API alone and carries its own copy of the library. BUILD/pjrt is laid
# out as the wheel is, so JAX finds the plugin there through PYTHONPATH.
find_path(TENON_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
mark_as_advanced(TENON_XXHASH_INCLUDE_DIR)
set(pjrt_folder ${PROJECT_SOURCE_DIR}/pjrt)
set(pjrt_package ${PROJECT_BINARY_DIR}/pjrt/jax_plugins/tenon)

# The library as an archive, so that the plugin takes only what it calls. It has no xla back end to hand work to.
add_library(tenon_pjrt_stand_ins OBJECT ${PROJECT_SOURCE_DIR}/src/backend/xla/absent.c ${pjrt_folder}/xxhash.c)
target_link_libraries(tenon_pjrt_stand_ins PRIVATE tenon_settings)
target_include_directories(tenon_pjrt_stand_ins SYSTEM PRIVATE ${TENON_XXHASH_INCLUDE_DIR})
if(TENON_PJRT_ONLY)
  target_sources(tenon_loop_generator PRIVATE ${pjrt_folder}/xxhash.c)
  target_include_directories(tenon_settings SYSTEM INTERFACE ${TENON_XXHASH_INCLUDE_DIR})
endif()
add_library(tenon_pjrt_core STATIC "$<FILTER:${objects},EXCLUDE,${not_in_pjrt}>" $<TARGET_OBJECTS:tenon_pjrt_stand_ins>)
set_target_properties(tenon_pjrt_core PROPERTIES LINKER_LANGUAGE C)

file(GLOB pjrt_sources CONFIGURE_DEPENDS ${pjrt_folder}/*.c)
list(REMOVE_ITEM pjrt_sources ${pjrt_folder}/xxhash.c)
add_library(tenon_pjrt_objects OBJECT ${pjrt_sources})
target_compile_options(tenon_pjrt_objects PRIVATE -fPIC -fvisibility=hidden -fno-lto)
target_compile_definitions(tenon_pjrt_objects PRIVATE _GNU_SOURCE)
target_include_directories(tenon_pjrt_objects PRIVATE ${PROJECT_SOURCE_DIR}/include)
tenon_merge_objects(${PROJECT_BINARY_DIR}/tenon_pjrt_merged.o tenon_pjrt_objects)

add_library(tenon_pjrt MODULE ${PROJECT_BINARY_DIR}/tenon_pjrt_merged.o)
set_target_properties(tenon_pjrt PROPERTIES LINKER_LANGUAGE C LIBRARY_OUTPUT_DIRECTORY ${pjrt_package}
                                            LINK_DEPENDS ${pjrt_folder}/exports.map)
target_link_libraries(tenon_pjrt PRIVATE tenon_pjrt_core -lpthread -lm -ldl)
target_link_options(tenon_pjrt PRIVATE -Wl,--version-script=${pjrt_folder}/exports.map -Wl,--gc-sections -Wl,-z,nodelete)
if(NOT TENON_SANITIZE)
  target_link_options(tenon_pjrt PRIVATE -Wl,-z,defs)
endif()

file(MAKE_DIRECTORY ${pjrt_package})
file(GLOB pjrt_modules CONFIGURE_DEPENDS RELATIVE ${pjrt_folder}/jax_plugins/tenon ${pjrt_folder}/jax_plugins/tenon/*.py)
foreach(module ${pjrt_modules})
  file(CREATE_LINK ${pjrt_folder}/jax_plugins/tenon/${module} ${pjrt_package}/${module} SYMBOLIC)
endforeach()
