#!/bin/sh
# The example gives what NumPy does for the same formula, and reports a missing program.
set -eu
folder=$(dirname "$0")/../../examples/call_jax
test "$("$1")" = "0.1071 0.1162 0.7768"
"$1" "$folder/absent.mlir" 2>&1 | grep -q 'absent.mlir: cannot open'
