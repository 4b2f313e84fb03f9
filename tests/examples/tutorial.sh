#!/bin/sh
# The model learns its text, and a run that stops and resumes ends with the same bits as an unbroken one.
set -eu
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

"$1" "$folder/whole" | tee "$folder/output"
grep -qx 'cut the slot first, then pare the tongue until the joint closes by hand\.' "$folder/output"

"$1" "$folder/resumed" 200 >/dev/null
test "$("$1" "$folder/resumed")" = "$(tail -n 2 "$folder/output")"
cmp "$folder/whole/ckpt-300.safetensors" "$folder/resumed/ckpt-300.safetensors"
