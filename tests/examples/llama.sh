#!/bin/sh
# Runs the Llama example on a tiny made-up model.
exec python3 -B "$(dirname "$0")/llama_test.py" "$1"
