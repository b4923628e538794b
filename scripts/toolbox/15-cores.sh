#!/usr/bin/env bash
# The packers whose output heapcore reads, and an emulator, whose cores lack NT_FILE.
# shellcheck source=scripts/toolbox/common.bash
source "$(dirname "$0")/common.bash"

apt_install zstd lz4 xz-utils bzip2 zip qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross
