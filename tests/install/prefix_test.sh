#!/bin/sh
# prefix_test.sh BUILD: an installed tree works after it has been moved, and names neither the source nor the build.
set -eu
# shellcheck source=tests/install/use.sh
. "$(dirname "$0")/use.sh"

quietly cmake --install "$1" --prefix "$work/first"
mv first moved
if grep -rIF -e "$1" -e "${here%/tests/install}/" moved/lib*; then exit 1; fi
use_tree "$work/moved"
