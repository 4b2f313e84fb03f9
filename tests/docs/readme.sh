#!/bin/sh
# The README's program finds the weights 1, -2 and 3.
set -eu
output=$("$1")
echo "$output"
echo "$output" | sed 's/^f32\[3\]//' | tr -d '[],' | awk '{ exit !(($1 - 1) ^ 2 + ($2 + 2) ^ 2 + ($3 - 3) ^ 2 < 1e-8) }'
