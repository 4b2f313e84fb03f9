# Ways of using Tenon from outside, for the tests in this folder. Each builds program.c as C and as C++, and runs it.
# shellcheck shell=sh disable=SC2046,SC2086
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work" || exit
export TENON_CACHE_DIR="$work/cache"

prints() {
    expected=$1
    shift
    actual=$("$@")
    [ "$actual" = "$expected" ] || { echo "$*: printed '$actual', not '$expected'" && exit 1; }
}
works() { prints "10 20 30" "$1"; }

is_static() {
    if readelf --dynamic "$1" | grep libtenon; then exit 1; fi
}

# Runs a command, and shows its output only if it fails.
quietly() { "$@" >"$work/log" 2>&1 || { cat "$work/log" && exit 1; }; }

pc_folder() { dirname "$(find "$1" -name tenon.pc)"; }

use_with_pkg_config() {
    PKG_CONFIG_PATH=$(pc_folder "$1")
    export PKG_CONFIG_PATH
    for compiler in "${CC:-cc} -std=c11" "c++ -std=c++11 -x c++"; do
        $compiler -Wall -Wextra -Werror -o shared "$here/program.c" $(pkg-config --cflags --libs tenon)
        works ./shared
    done
    ${CC:-cc} -o static "$here/program.c" $(pkg-config --static --cflags --libs tenon | sed 's/-ltenon/-l:libtenon.a/')
    is_static static
    works ./static
    if nm static | grep -i onnx; then exit 1; fi
    unset PKG_CONFIG_PATH
}

# The arguments are CMake's, for the project in consumer/.
configure_consumer() {
    rm -rf consumer
    quietly cmake -S "$here/consumer" -B consumer "$@"
}

build_consumer() {
    quietly cmake --build consumer
    works consumer/with_shared
    is_static consumer/with_static
    works consumer/with_static
    grep -q '^tenon [0-9]' consumer/version.txt
}

use_with_find_package() {
    for language in C CXX; do
        configure_consumer -DLANGUAGE=$language -DCMAKE_PREFIX_PATH="$1"
        build_consumer
    done
}

use_examples() {
    rm -rf examples
    quietly cmake -S "$1/share/tenon/examples" -B examples
    quietly cmake --build examples
    prints "0.1071 0.1162 0.7768" examples/call_jax
    examples/fashion_mnist --help | grep -q -e --data
    test -x examples/gpt2
}

use_mpi() {
    cat >job.c <<'END'
#include <tenon/mpi.h>
int main(void) { return tn_mpi_join() || tn_replica_count() != 1; }
END
    ${CC:-cc} -o job job.c $(PKG_CONFIG_PATH=$(pc_folder "$1") pkg-config --cflags --libs tenon-mpi)
    # shellcheck source=tests/mpi/settings.sh
    (. "$here/../mpi/settings.sh" && ranks 1 ./job)
    readelf --dynamic examples/data_parallel | grep -q libtenon_mpi
}

# Uses the installed tree at $1 in every way.
use_tree() {
    "$1/bin/tenon" --version
    use_with_pkg_config "$1"
    use_with_find_package "$1"
    use_examples "$1"
    if [ -e "$1/include/tenon/mpi.h" ]; then use_mpi "$1"; fi
}
