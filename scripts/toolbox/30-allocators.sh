#!/usr/bin/env bash
# The other allocators as distributions ship them, and real programs that run on them.
# shellcheck source=scripts/toolbox/common.bash
source "$(dirname "$0")/common.bash"

# redis-tools has the server's binary under another name, and starts no service.
apt_install libjemalloc2 libtcmalloc-minimal4 libmimalloc2.0 musl-tools redis-tools
mkdir -p "$TOOLBOX/allocators"
ln -sfn /usr/bin/redis-check-rdb "$TOOLBOX/allocators/redis-server"
conda_env allocators/mimalloc-3.4.1 mimalloc=3.4.1

# wheel FOLDER PIP-ARGUMENT...
wheel() {
  local folder=$TOOLBOX/allocators/$1
  shift
  [[ -e $folder/.complete ]] && return
  rm -rf "$folder"
  "$TOOLBOX/python/3.11/bin/python" -m pip install --quiet --disable-pip-version-check \
    --root-user-action ignore --no-deps --no-compile --only-binary :all: --target "$folder" "$@"
  touch "$folder/.complete"
}

wheel pyarrow-27.0.0 pyarrow==27.0.0
wheel polars-2.2.0 polars==2.2.0 polars-runtime-32==2.2.0
# A large C++ program that is linked against musl. Later builds need a newer musl than Debian 12 has.
wheel cmake-musl --platform musllinux_1_1_x86_64 cmake==3.31.6
