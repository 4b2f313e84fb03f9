#!/bin/sh
# run.sh BUILD SECONDS [TARGET...] fuzzes each target in turn, or all of them, and stops at the first fault.
# Corpora grow in BUILD/corpus/TARGET, where more seeds can be put, and faulty inputs go to BUILD/faults.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
build=$(cd "$1" && pwd) seconds=$2
shift 2
[ $# -gt 0 ] || set -- $(basename -s .c "$here"/targets/*.c)

for target in "$@"; do
    corpus=$build/corpus/$target
    mkdir -p "$corpus" "$build/faults"
    for pattern in $(sed -n "s/^$target //p" "$here/seeds.txt"); do
        cp "$here"/../$pattern "$corpus"
    done
    "$build/fuzz/fuzz_$target" "$corpus" -dict="$here/dictionaries/$target.dict" -max_total_time="$seconds" \
        -max_len=4096 -timeout=10 -malloc_limit_mb=256 -artifact_prefix="$build/faults/$target-" -print_final_stats=1
done
