#!/usr/bin/env bash
# Builds what users install, in target/dist/. It publishes nothing.
#
#     build-dist.sh [sdist] [x86_64] [aarch64] [static]     # all four by default
#
# x86_64 and aarch64 are manylinux2014 wheels. static is an x86-64 binary that needs no libc, with
# its manual page and completions. A part whose Rust target cannot be had is skipped, with a message.
cd "$(dirname "$0")/.." || exit
# shellcheck source=scripts/toolbox/common.bash
source scripts/toolbox/common.bash

dist=$PWD/target/dist
tools=$TOOLBOX/packaging
skipped=()

install_tools() {
  [[ -e $tools/.complete ]] && return
  python3 -m venv "$tools"
  # Zig links against the symbols of glibc 2.17, for either processor.
  "$tools/bin/pip" install --quiet 'maturin>=1.9,<2' ziglang auditwheel
  touch "$tools/.complete"
}

has_target() {
  [[ -d $(rustc --print target-libdir --target "$1") ]] || rustup target add "$1"
}

wheel() {
  local target=$1-unknown-linux-gnu
  if ! has_target "$target"; then
    [[ $1 == aarch64 ]] || exit 2
    skipped+=("the $1 wheel, since Rust's standard library for $target is not installed and rustup could not add it")
    return
  fi
  install_tools
  maturin build --zig --compatibility manylinux2014 --target "$target" --out "$dist"
  auditwheel show "$dist"/heapcore-*_"$1".whl
}

static() {
  # musl, because a static glibc loads the host's libraries to look up names and refuses older kernels.
  local shell target=x86_64-unknown-linux-musl
  if ! has_target "$target"; then
    skipped+=("the static binary, since Rust's standard library for $target is not installed and rustup could not add it")
    return
  fi
  apt_install musl-tools
  CARGO_PROFILE_RELEASE_STRIP=true cargo build --release --locked --target "$target"
  install -D "${CARGO_TARGET_DIR:-target}/$target/release/heapcore" "$dist/heapcore"
  "$dist/heapcore" man >"$dist/heapcore.1"
  for shell in bash zsh fish; do
    "$dist/heapcore" completions "$shell" >"$dist/heapcore.$shell"
  done
}

PATH=$tools/bin:$PATH
(($#)) || set -- sdist x86_64 aarch64 static
for part; do
  case $part in
  sdist)
    install_tools
    maturin sdist --out "$dist"
    ;;
  x86_64 | aarch64) wheel "$part" ;;
  static) static ;;
  *) echo "error: there is no part $part; choose from sdist, x86_64, aarch64 and static" >&2 && exit 2 ;;
  esac
done
ls -l "$dist"
for part in "${skipped[@]}"; do
  echo "skipped $part" >&2
done
