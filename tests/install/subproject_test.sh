#!/bin/sh
# Inside another project Tenon adds no flags, settings, tests or installed files, and no target of a generic name.
# consumer/CMakeLists.txt checks some of that. packages_test.sh also builds the project, which takes a minute.
set -eu
# shellcheck source=tests/install/use.sh
. "$(dirname "$0")/use.sh"

configure_consumer -DLANGUAGE=C -DFETCH_FROM=unused -DFETCHCONTENT_SOURCE_DIR_TENON="$here/../.."
(cd consumer && ctest --show-only) | grep -x 'Total Tests: 0'
quietly cmake --install consumer --prefix "$work/installed"
test ! -e installed
test ! -e consumer/compile_commands.json
test ! -e consumer/CPackConfig.cmake
