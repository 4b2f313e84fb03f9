#!/bin/sh
# run_test.sh COMMAND...: runs a test with the settings that it needs to build and run programs for the CPU under test.
export TENON_TEST_EMULATOR="${TENON_TEST_EMULATOR-}"
export TENON_TEST_MARCH="${TENON_TEST_MARCH--march=native}"
export LSAN_OPTIONS="suppressions='$(dirname "$0")/leaks.supp':print_suppressions=0:${LSAN_OPTIONS-}"
exec "$@"
