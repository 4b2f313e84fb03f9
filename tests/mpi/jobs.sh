#!/bin/sh
# jobs.sh PROGRAM: runs job.c on ranks that compute together, go out of step, fork and start threads. None may hang.
set -eu
. "$(dirname "$0")/settings.sh"
# `says COUNT LINE`: so many ranks printed a line that ends so.
says() { test "$(echo "$output" | grep -c -- "$2\$")" = "$1" || { echo "$output" && exit 1; }; }

output=$(ranks 3 "$1" shapes)
says 3 "wrong 0"
says 3 "digits 210"
says 3 "replica 0 is at all_reduce of f32\[4\] with add, but replica 2 is at all_reduce of f32\[5\] with add"

output=$(ranks 4 "$1" shard_map "$(dirname "$0")/../comm/shard_map.mlir")
says 4 "weighted 626"
says 4 "together 20"

output=$(ranks 3 "$1" exit)
says 2 "but replica 1 has ended"

output=$(ranks 3 "$1")
says 2 "half 2"
says 1 "half 1"
says 3 "MPI has been finalised, and cannot start again"

output=$(ranks 3 "$1" fork)
says 3 "child: .*: this process was forked from an MPI rank, and cannot use MPI"
says 3 "tn_mpi_join: this process was forked from an MPI rank, and cannot use MPI"
says 3 "digits 210"

output=$(ranks 2 "$1" funneled)
says 2 "alone: .*MPI_THREAD_SERIALIZED or more"
says 2 "main 2"

output=$(ranks 2 "$1" serialized)
says 2 "alone 2"
says 2 "main 2"
says 2 "second: .*MPI_THREAD_MULTIPLE"

output=$(ranks 2 "$1" multiple)
says 2 "second 2"
