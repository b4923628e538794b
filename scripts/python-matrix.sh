#!/usr/bin/env bash
# Checks Python objects on Debian's other CPythons and processors, which the ordinary tests leave out.
#
#   scripts/python-matrix.sh
cd "$(dirname "$0")/.." || exit
# shellcheck source=scripts/toolbox/sysroots.bash
source scripts/toolbox/sysroots.bash

for arch in amd64 i386 arm64; do
  for pair in bullseye:3.9 trixie:3.13 sid:3.14; do
    debian_sysroot "${pair%:*}" "$arch"
    debian_python "${pair%:*}" "$arch" "${pair#*:}"
  done
done
debian_unpack sysroot/bullseye-amd64 bullseye amd64 python2.7-dbg libpython2.7-{dbg,minimal,stdlib}
debian_unpack sysroot/bullseye-i386 bullseye i386 python2.7-minimal libpython2.7-{minimal,stdlib}
CI=1 cargo test --test suite python::platforms -- --include-ignored
