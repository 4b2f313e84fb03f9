#!/bin/sh
# The example finds the costs and gains that the same descent does in JAX, and they hold the pendulum up.
set -eu
test "$("$1")" = "cost 2.829
cost 0.066
gains 3.17 0.76
angle after two seconds 0.000"
