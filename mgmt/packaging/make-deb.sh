#!/usr/bin/env bash
# Builds the Debian package in the folder that is named, and prints its path. For `./run package`.
set -euo pipefail
umask 022

here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
root=$(readlink -f "$here/../..")
version=$(sed -n "s/^  version: '\([0-9.]*\)',$/\1/p" "$root/meson.build")

# debhelper wants debian/ in its working folder, and writes there and in the folder above.
mkdir -p "$1/work"
cd "$1/work"
rm -rf debian ../*.deb
cp -r "$here/debian" .
ln -sfn "$root" source
cat >debian/changelog <<END
brant ($version) unstable; urgency=medium

  * Brant $version.

 -- Brant <>  $(date --rfc-email --date "@${SOURCE_DATE_EPOCH:-$EPOCHSECONDS}")
END
DEB_RULES_REQUIRES_ROOT=no make -f debian/rules binary >&2
readlink -f ../brant_*.deb
