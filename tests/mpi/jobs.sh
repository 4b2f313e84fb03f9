#!/bin/sh
# jobs.sh PROGRAM: runs job.c on three ranks, which compute together and then go out of step without hanging.
set -eu
. "$(dirname "$0")/settings.sh"
# `says COUNT LINE`: so many ranks printed a line that ends so.
says() { test "$(echo "$output" | grep -c -- "$2\$")" = "$1" || { echo "$output" && exit 1; }; }

output=$(ranks 3 "$1" shapes)
says 3 "wrong 0"
says 3 "digits 210"
says 3 "replica 0 is at all_reduce of f32\[4\] with add, but replica 2 is at all_reduce of f32\[5\] with add"

output=$(ranks 3 "$1" exit)
says 2 "but replica 1 has ended"

output=$(ranks 3 "$1")
says 2 "half 2"
says 1 "half 1"
says 3 "MPI has been finalised, and cannot start again"
