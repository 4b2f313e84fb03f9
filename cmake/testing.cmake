# How tests are registered. Where the environment names a program in TENON_TEST_EMULATOR, all that was built runs
# under it, so one build can be tested on several CPUs.
enable_testing()

# Sets `variable` to a script that runs the executable `target`, under the emulator if there is one.
function(tenon_launcher variable target)
  set(script ${PROJECT_BINARY_DIR}/launchers/${target})
  get_target_property(has_launcher ${target} TENON_LAUNCHER)
  if(NOT has_launcher)
    set_target_properties(${target} PROPERTIES TENON_LAUNCHER ON)
    file(GENERATE OUTPUT ${script} CONTENT "#!/bin/sh\nexec $TENON_TEST_EMULATOR '$<TARGET_FILE:${target}>' \"$@\"\n"
         FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
  endif()
  set(${variable} ${script} PARENT_SCOPE)
endfunction()

# tenon_add_test(NAME {PROGRAM target argument... | COMMAND word...} [LABELS label...] [ENVIRONMENT NAME=value...])
# The label `host` is for tests that cannot be emulated, and `threads` for those that ThreadSanitizer should watch.
function(tenon_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "PROGRAM;COMMAND;LABELS;ENVIRONMENT")
  if(test_PROGRAM)
    list(POP_FRONT test_PROGRAM target)
    tenon_launcher(launcher ${target})
    set(test_COMMAND ${launcher} ${test_PROGRAM})
  endif()
  add_test(NAME ${name} COMMAND sh ${PROJECT_SOURCE_DIR}/tests/support/run_test.sh ${test_COMMAND})
  set_tests_properties(${name} PROPERTIES LABELS "${test_LABELS}" SKIP_RETURN_CODE 77
                       ENVIRONMENT "TENON_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache;${test_ENVIRONMENT}")
endfunction()
