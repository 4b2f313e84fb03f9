# The programs that the Python scripts here run.
add_executable(bench_measure measure.c cases.c limits.c)
target_link_libraries(bench_measure PRIVATE fashion_mnist_parts pthread m)

add_executable(bench_compile compile.c long_programs.c)
target_link_libraries(bench_compile PRIVATE Tenon::tenon)

add_executable(bench_onnx_start onnx_start.c)
target_link_libraries(bench_onnx_start PRIVATE Tenon::tenon)

add_executable(bench_short_program short_program.c)
target_link_libraries(bench_short_program PRIVATE Tenon::tenon)

add_executable(bench_sweep sweep.c)
target_link_libraries(bench_sweep PRIVATE Tenon::tenon m)

add_executable(bench_standalone standalone.c)
target_link_libraries(bench_standalone PRIVATE Tenon::tenon m ${CMAKE_DL_LIBS})

# The limits are those of the machine that builds and runs the benchmark.
include(CheckCCompilerFlag)
check_c_compiler_flag(-march=native HAS_MARCH_NATIVE)
set_source_files_properties(limits.c PROPERTIES COMPILE_OPTIONS
                            "-O2;-ffp-contract=fast;$<$<BOOL:${HAS_MARCH_NATIVE}>:-march=native>")

# These show only that the programs still run and report.
if(TENON_TESTS)
  tenon_add_test(bench_measure PROGRAM bench_measure cpu add_few call execute)
  tenon_add_test(bench_compile PROGRAM bench_compile different 40)
  tenon_add_test(bench_short_program PROGRAM bench_short_program weights.safetensors)
  tenon_add_test(bench_sweep PROGRAM bench_sweep 12 asinh top_8)
  set_tests_properties(bench_sweep PROPERTIES PASS_REGULAR_EXPRESSION "\"top_8\": {\"")
  set_tests_properties(bench_short_program PROPERTIES PASS_REGULAR_EXPRESSION "^0 0 0 1")
  set_tests_properties(bench_measure PROPERTIES PASS_REGULAR_EXPRESSION "\"execute\": [1-9]")
  set_tests_properties(bench_compile PROPERTIES PASS_REGULAR_EXPRESSION "\"kernels\": [1-9]")
endif()
