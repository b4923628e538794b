#!/usr/bin/env bash
# Compilers and libraries for C++ and for other processors, OpenSSL, a peer for leaks, and a packer of DWARF.
# shellcheck source=scripts/toolbox/common.bash
source "$(dirname "$0")/common.bash"

apt_install g++ g++-i686-linux-gnu gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user \
  clang libc++-dev libc++abi-dev libabsl-dev libssl-dev openssl valgrind dwz
