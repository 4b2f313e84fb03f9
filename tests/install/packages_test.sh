#!/bin/sh
# packages_test.sh FOLDER: uses the tarball and the .deb in FOLDER, and then the sources through FetchContent.
set -eu
packages=$(cd "$1" && pwd)
# shellcheck source=tests/install/use.sh
. "$(dirname "$0")/use.sh"

echo "The tarball"
mkdir tarball
tar -xf "$packages"/tenon-[0-9]*.tar.gz -C tarball --strip-components 1
test "$(cat tarball/lib*/libtenon.so | wc -c)" -lt 4000000
if find tarball/lib* tarball/include | grep -i 'mpi[._t]'; then exit 1; fi
use_tree "$work/tarball"

echo "The .deb"
for package in "$packages"/*.deb; do dpkg-deb --extract "$package" deb; done
dpkg-deb --field "$packages"/tenon_*.deb Recommends | grep gcc
dpkg-deb --field "$packages"/tenon_*.deb Depends | grep libzip | grep -v mpi
use_tree "$work/deb/usr"

echo "FetchContent"
git init --quiet --bare repository
in_repository() { git --git-dir="$work/repository" --work-tree="$here/../.." "$@"; }
in_repository add --all
in_repository -c user.name=test -c user.email=test@localhost commit --quiet --message "The sources under test"
in_repository tag tested
# The project's own flags must not change Tenon's arithmetic, or stop its build.
configure_consumer -DLANGUAGE=CXX -DFETCH_FROM="file://$work/repository" -DCMAKE_BUILD_TYPE=Debug \
    -DCMAKE_C_FLAGS="-ffast-math -flto -Wall -Wpedantic -Werror"
build_consumer

echo "pip"
python3 -m venv venv
venv/bin/pip install --quiet "git+file://$work/repository@tested"
JAX_PLATFORMS=tenon,cpu venv/bin/python -c 'import jax; x = jax.numpy.ones(3).sum(); assert x == 3 and x.device.platform == "tenon"'
