#!/bin/sh
# lint.sh BUILD JOBS checks all C and Python, with the compile commands in BUILD. lint.sh --format rewrites the C.
set -eu
cd "$(dirname "$0")/.."

# Runs a command on the project's files whose names match a pattern. The command's first words may be options of xargs.
for_files() {
    pattern=$1
    shift
    find . \( -path './build*' -o -name '.?*' \) -prune -o -type f -name "$pattern" -print0 | xargs -0 -r "$@"
}

if [ "$1" = --format ]; then
    for_files '*.[ch]' clang-format -i
    exit
fi
build=$1 jobs=$2

for_files '*.[ch]' clang-format --dry-run --Werror

tools=$build/lint-venv
if ! cmp -s scripts/lint-requirements.txt "$tools/installed"; then
    python3 -m venv "$tools"
    "$tools/bin/pip" install --quiet --requirement scripts/lint-requirements.txt
    cp scripts/lint-requirements.txt "$tools/installed"
fi
for_files '*.py' "$tools/bin/ruff" check --no-cache
for_files '*.py' "$tools/bin/ruff" format --no-cache --check
for_files '*.py' printf '%s\0' | grep -zv '^\./tests/' | xargs -0 -r "$tools/bin/mypy" --cache-dir "$build/mypy-cache"

# The xla back end's sources need the header that `make xla` fetches.
skipped='/src/backend/xla/pjrt/\|/mock_\(plugin\|device\)\.c$'
if grep -q /src/backend/xla/pjrt/ "$build/compile_commands.json"; then
    skipped='/src/backend/xla/absent\.c$'
    clang-tidy --quiet src/backend/xla/absent.c -- -Iinclude -Isrc -D_GNU_SOURCE -fno-caret-diagnostics
fi
# This example includes headers that the build writes.
test -f "$build/examples/controller" || skipped="$skipped\|^\./examples/controller/"
for_files '*.c' printf '%s\0' | grep -zv "$skipped" |
    xargs -0 -r -n 1 -P "$jobs" clang-tidy --quiet -p "$build" --extra-arg=-fno-caret-diagnostics
