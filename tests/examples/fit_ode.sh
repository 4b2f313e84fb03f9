#!/bin/sh
# The fit finds the values that made the data, 9.81 and 0.30, to within what the noise allows.
set -eu
"$1" | awk '{ print } /^fitted:/ { found = ($3 - 9.81) ^ 2 < 0.02 ^ 2 && ($5 - 0.3) ^ 2 < 0.011 ^ 2 } END { exit !found }'
