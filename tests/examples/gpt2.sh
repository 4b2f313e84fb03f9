#!/bin/sh
# Runs the GPT-2 example on a tiny made-up model.
exec python3 -B "$(dirname "$0")/gpt2_test.py" "$1"
