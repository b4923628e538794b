#!/usr/bin/env bash
# Builds target/dist/: a static x86-64 binary that needs no libc, with its manual page and completions.
cd "$(dirname "$0")/.." || exit
# shellcheck source=scripts/toolbox/common.bash
source scripts/toolbox/common.bash

# musl, because a static glibc loads the host's libraries to look up names and refuses older kernels.
target=x86_64-unknown-linux-musl
apt_install musl-tools
rustup target add "$target"
CARGO_PROFILE_RELEASE_STRIP=true cargo build --release --locked --target "$target"

mkdir -p target/dist
cd target/dist || exit
cp "../$target/release/heapcore" .
./heapcore man >heapcore.1
for shell in bash zsh fish; do
  ./heapcore completions "$shell" >"heapcore.$shell"
done
