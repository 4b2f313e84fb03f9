#!/bin/sh
# bindings_test.sh LIBRARY: runs the Python example.
set -eu
output=$(python3 -B "$(dirname "$0")/../../examples/bindings.py" "$1")
echo "$output"
test "$output" = "top_k [3.0, 2.0] [0.0, 2.0]
gradient [6.0, 2.0, 4.0]
restored [0.0, 2.0]
error add: takes 2 inputs, not 1"
