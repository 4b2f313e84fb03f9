# Each FOLDER/NAME_test.c is a cmocka program, and each FOLDER/NAME_test.sh a script that gets the tenon program's path.
# Both are named FOLDER_NAME_test. Tests may use the library's internals.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
tenon_launcher(tenon_program tenon_cli)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources} ${objects})
target_link_libraries(test_support PUBLIC tenon_settings PkgConfig::CMOCKA)
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(test_support PUBLIC TEST_SOURCE_DIR="${CMAKE_CURRENT_SOURCE_DIR}"
                           TEST_BUILD_DIR="${PROJECT_BINARY_DIR}" TEST_TENON_PROGRAM="${tenon_program}")
target_compile_options(test_support INTERFACE -O1)

add_custom_target(thread_tests)
file(GLOB test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.c */*_test.sh)
list(FILTER test_sources EXCLUDE REGEX "^(install|support)/|^dispatch/bindings_test")
foreach(source ${test_sources})
  string(REGEX REPLACE "\\.[a-z]+$" "" name ${source})
  string(REPLACE "/" "_" name ${name})
  if(source MATCHES "\\.sh$")
    tenon_add_test(${name} COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${tenon_program})
    continue()
  endif()

  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  file(READ ${source} text)
  if(text MATCHES "TEST_TENON_PROGRAM")
    add_dependencies(${name} tenon_cli)
  endif()
  if(text MATCHES "pthread_create|pool_workers|tn_replica|ThreadSanitizer")
    add_dependencies(thread_tests ${name})
    tenon_add_test(${name} PROGRAM ${name} LABELS threads)
  else()
    tenon_add_test(${name} PROGRAM ${name})
  endif()
endforeach()

target_link_libraries(hardening_fuzz_seeds_test PRIVATE fuzz_targets test_support)
add_dependencies(pjrt_host_test tenon_pjrt)

# Generated code again, for narrower vectors than the CPU may have.
tenon_add_test(compile_avx2_test PROGRAM compile_random_graph_test LABELS host
               ENVIRONMENT TENON_TEST_SEED=2000 TENON_TEST_COUNT=150 TENON_TEST_ENGINE=default TENON_ISA=avx2)
tenon_add_test(compile_baseline_test PROGRAM compile_random_graph_test LABELS host
               ENVIRONMENT TENON_TEST_SEED=1000 TENON_TEST_COUNT=8 TENON_ISA=baseline)
tenon_add_test(compile_product_avx2_test PROGRAM compile_product_test LABELS host ENVIRONMENT TENON_ISA=avx2)
tenon_add_test(compile_product_baseline_test PROGRAM compile_product_test LABELS host
               ENVIRONMENT TENON_TEST_COUNT=3 TENON_ISA=baseline)

# Only the linear algebra's loops differ with the instruction set, and these two reach them all.
foreach(isa avx2 baseline)
  foreach(name linalg spectrum)
    tenon_add_test(kernels_${name}_${isa}_test PROGRAM kernels_${name}_test LABELS host ENVIRONMENT TENON_ISA=${isa})
  endforeach()
endforeach()

if(EXISTS ${TENON_PJRT_INCLUDE_DIR}/pjrt_c_api.h AND EXISTS "${TENON_DEFAULT_PLUGIN}")
  add_library(xla_mock_plugin MODULE xla/mock_plugin.c xla/mock_device.c)
  target_include_directories(xla_mock_plugin PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_include_directories(xla_mock_plugin SYSTEM PRIVATE ${TENON_PJRT_INCLUDE_DIR})
  target_compile_definitions(xla_mock_plugin PRIVATE _GNU_SOURCE REAL_PLUGIN="${TENON_DEFAULT_PLUGIN}")
  foreach(name xla_loading_test xla_queue_test)
    target_compile_definitions(${name} PRIVATE MOCK_PLUGIN="$<TARGET_FILE:xla_mock_plugin>")
    add_dependencies(${name} xla_mock_plugin)
  endforeach()
  # Again on the mock, which forgives less.
  set(on_mock TENON_TEST_DEVICE=gpu TENON_PJRT_PLUGIN=$<TARGET_FILE:xla_mock_plugin>)
  tenon_add_test(xla_backend_on_mock_test PROGRAM xla_backend_test LABELS host ENVIRONMENT ${on_mock})
  tenon_add_test(xla_partition_on_mock_test PROGRAM xla_partition_test LABELS host ENVIRONMENT ${on_mock})
  tenon_add_test(device_placement_on_mock_test PROGRAM device_placement_test LABELS host
                 ENVIRONMENT ${on_mock} TENON_TEST_ONE_DEVICE=1)
endif()

if(TARGET tenon_mpi)
  add_executable(mpi_job mpi/job.c)
  target_link_libraries(mpi_job PRIVATE Tenon::mpi MPI::MPI_C -lpthread)
  tenon_add_test(mpi_test LABELS host COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/mpi/jobs.sh $<TARGET_FILE:mpi_job>)
endif()
include(docs/readme.cmake)

# The tests of installing build this themselves. The target gives clang-tidy its flags.
add_library(install_program OBJECT EXCLUDE_FROM_ALL install/program.c)
target_link_libraries(install_program PRIVATE Tenon::tenon)

# An instrumented library needs a run-time library, and exports other names too.
if(NOT TENON_SANITIZE)
  tenon_add_test(dispatch_bindings_test LABELS host
                 COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/dispatch/bindings_test.sh $<TARGET_FILE:tenon>)
endif()
if(NOT TENON_SANITIZE AND NOT TENON_COVERAGE)
  foreach(name symbols prefix subproject)
    tenon_add_test(install_${name}_test LABELS host ENVIRONMENT CC=${CMAKE_C_COMPILER}
                   COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/install/${name}_test.sh ${PROJECT_BINARY_DIR})
  endforeach()
endif()
