#!/bin/sh
# install_test.sh BUILD CC: installs into a scratch prefix, checks what the libraries export, and builds a program
# against them with pkg-config alone.
# shellcheck disable=SC2046,SC2086
set -eu
build=$1 cc=$2 program=$(dirname "$0")/program.c
prefix=$(mktemp -d)
trap 'rm -rf "$prefix"' EXIT

cmake --install "$build" --prefix "$prefix" >/dev/null
PKG_CONFIG_PATH=$(dirname "$(find "$prefix" -name tenon.pc)")
export PKG_CONFIG_PATH
libraries=$(pkg-config --variable=libdir tenon)

names() { awk 'NF == 3 { print $3 }' | sort; }
nm --dynamic --defined-only "$libraries/libtenon.so" | names >"$prefix/shared"
nm --extern-only --defined-only "$libraries/libtenon.a" | names >"$prefix/static"
if grep -v '^tn_' "$prefix/shared" "$prefix/static"; then
    echo "the names above are exported without the prefix tn_"
    exit 1
fi
diff "$prefix/shared" "$prefix/static"
# Each function that a header declares is there, and no other.
"$cc" -E -P "$prefix/include/tenon/tenon.h" $(pkg-config --cflags tenon) | tr '\n;' ' \n' |
    sed -n 's/.*visibility("default")))[^(]*\(tn_[a-z0-9_]*\)(.*/\1/p' | sort -u | diff - "$prefix/shared"

check() {
    "$@" -o "$prefix/program"
    test "$("$prefix/program")" = "10 20 30"
}
warnings="-Wall -Wextra -Werror"
check "$cc" -std=c11 $warnings "$program" $(pkg-config --cflags --libs tenon)
check c++ -std=c++11 $warnings -x c++ "$program" $(pkg-config --cflags --libs tenon)
check "$cc" "$program" $(pkg-config --static --cflags --libs tenon | sed 's/-ltenon/-l:libtenon.a/')
