#!/usr/bin/env bash
# The libcs and processors that the ordinary tests run on. scripts/matrix.sh adds the rest.
# shellcheck source=scripts/toolbox/sysroots.bash
source "$(dirname "$0")/sysroots.bash"

apt_install gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
conda_sysroot 2.17 amd64
conda_sysroot 2.28 amd64
debian_sysroot sid amd64
for arch in i386 arm64; do
  debian_sysroot bookworm "$arch"
  debian_python bookworm "$arch" 3.11
done
