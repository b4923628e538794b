#!/usr/bin/env bash
# Installs every libc, processor and Python of docs/glibc.md, and checks each against its ledger.
#
#   scripts/matrix.sh [FILTER]      FILTER picks cells by name, such as i386 or python
#
# Needs Debian 12 on x86-64, micromamba, and kernel.core_pattern=core.
cd "$(dirname "$0")/.." || exit
scripts/toolbox/20-libcs.sh || exit
# shellcheck source=scripts/toolbox/sysroots.bash
source scripts/toolbox/sysroots.bash

for version in 2.12 2.17 2.28 2.34 2.39; do
  conda_sysroot "$version" amd64
  [[ $version == 2.12 ]] || conda_sysroot "$version" arm64
done
for arch in amd64 i386 arm64; do
  for suite in bullseye bookworm trixie sid experimental; do
    debian_sysroot "$suite" "$arch"
  done
  debian_python bullseye "$arch" 3.9
  debian_python bookworm "$arch" 3.11
  debian_python trixie "$arch" 3.13
  debian_python sid "$arch" 3.14
done

# unpack_kernel FOLDER SUITE METAPACKAGE
unpack_kernel() {
  local image
  [[ -e $TOOLBOX/$1/vmlinuz ]] && return
  image=$(foreign_apt "$2" arm64 --simulate --no-install-recommends install "$3" |
    awk '$1 == "Inst" && $2 ~ /^linux-image-[0-9]/ { print $2 }')
  debian_unpack "$1" "$2" arm64 "$image" busybox-static
  rm -rf "$TOOLBOX/$1/usr/lib/modules"
  cp "$TOOLBOX/$1"/boot/vmlinuz-* "$TOOLBOX/$1/vmlinuz"
}
unpack_kernel kernel-4k bookworm linux-image-cloud-arm64
unpack_kernel kernel-16k trixie linux-image-arm64-16k
# Unpacked rather than installed, since it may conflict with the system's other qemu packages.
apt_install cpio libfdt1 libslirp0 libpixman-1-0 libcapstone4 libpmem1 librdmacm1 libibverbs1 \
  libvdeplug2 libbpf1 liburing2 libfuse3-3 libaio1 libnuma1 libsasl2-2 libpng16-16 libjpeg62-turbo
debian_unpack qemu bookworm amd64 qemu-system-arm

for libc in "$TOOLBOX"/sysroot/*; do
  version=$(cat "$libc"/{lib64,usr/lib/*}/libc.so.6 2>/dev/null | grep -aom1 'release version [0-9]*\.[0-9]*' || true)
  echo "${libc##*/}: glibc ${version##* }"
done
CI=1 cargo test --test suite -- --include-ignored "matrix::${1:-}"
