#!/bin/sh
# Prints the functions that <tenon/tenon.h> declares, sorted.
set -eu
include=$(dirname "$0")/../include
text=$("${CC:-cc}" -E -P -I "$include" "$include/tenon/tenon.h")
printf '%s' "$text" | tr '\n;' ' \n' | sed -n 's/.*visibility("default"))).*[ *]\(tn_[a-z0-9_]*\)(.*/\1/p' |
    LC_ALL=C sort -u
