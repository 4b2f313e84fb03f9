#!/bin/sh
# symbols_test.sh BUILD: the headers declare, and both libraries export, just the names in symbols.txt.
set -eu
build=$1 here=$(dirname "$0")

matches() {
    diff "$here/symbols.txt" - && return
    echo "$1 and tests/install/symbols.txt differ. After adding a function, run: make symbols"
    echo "Removing or changing one breaks programs that use it, and needs a new major version."
    return 1
}
exported() { nm --defined-only "$@" | awk 'NF == 3 { print $3 }' | LC_ALL=C sort; }

sh "$here/../../scripts/list_api.sh" | matches "The headers"
exported --dynamic "$build/libtenon.so" | matches libtenon.so
exported --extern-only "$build/libtenon.a" | grep -v '^tn_internal_' | matches libtenon.a
if [ -e "$build/libtenon_mpi.so" ]; then
    test "$(exported --dynamic "$build/libtenon_mpi.so" | xargs)" = "tn_mpi_join tn_mpi_join_with"
fi

major=$("$build/tenon" --version | sed 's/[^0-9]*\([0-9]*\).*/\1/')
LC_ALL=C readelf --dynamic "$build/libtenon.so" | grep -F "soname: [libtenon.so.$major]"
