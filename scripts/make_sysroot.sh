#!/bin/sh
# make_sysroot.sh ARCHITECTURE FOLDER PACKAGE...: unpacks another architecture's Debian packages, and what they need,
# into FOLDER. Installing them is no option, since libisal of one architecture removes that of the other.
set -eu
architecture=$1
mkdir -p "$2"
root=$(cd "$2" && pwd)
shift 2
[ "$(cat "$root/packages" 2>/dev/null)" != "$*" ] || exit 0

state=$root/apt
mkdir -p "$state/lists/partial" "$state/archives/partial"
: >"$state/status"
foreign_apt() {
    apt-get -qq -o APT::Architecture="$architecture" -o APT::Architectures="$architecture" -o Dir::Cache="$state" \
        -o Dir::State="$state" -o Dir::State::status="$state/status" -o APT::Sandbox::User="$(id -un)" "$@"
}
echo "Unpacking for $architecture: $*"
# One unreachable source fails the update, though the others may have all that is needed.
foreign_apt update || true
foreign_apt install --yes --download-only --no-install-recommends "$@"
for package in "$state"/archives/*.deb; do dpkg-deb --extract "$package" "$root"; done
rm -r "$state"

# An absolute link would lead out of the folder.
find "$root" -type l -lname '/*' | while read -r link; do
    ln -sfnr "$root$(readlink "$link")" "$link"
done
echo "$*" >"$root/packages"
