#!/usr/bin/env bash
# Takes the cores in tests/fixtures/pinned again, with an empty environment in a neutral folder.
# Every snapshot of them changes, and so do the addresses in tests/suite/snapshots.rs.
# Needs x86-64, c++, gcore, zstd, Debian's python3-numpy, and heapcore on PATH or in $HEAPCORE.
set -euo pipefail
fixtures=$(cd "$(dirname "$0")/../tests/fixtures" && pwd)
heapcore=$(realpath "$(command -v "${HEAPCORE:-heapcore}")")
folder=$(mktemp -d /tmp/example.XXXXXX)
trap 'rm -rf "$folder"' EXIT
cp "$fixtures"/pinned/{shop.cpp,service.py} "$fixtures/python/pause.py" "$folder"
cd "$folder"

pack() { zstd -q -19 -c "$1" >"$fixtures/pinned/$2.zst"; }

# Usage: take gcore|capture PROGRAM [ARGUMENT]...
take() {
  local way=$1 pid name requests answers
  shift
  coproc program { exec env -i "$@"; }
  pid=$!
  # Bash closes a coprocess's own descriptors as soon as it ends.
  exec {requests}<&"${program[0]}" {answers}>&"${program[1]}"
  while read -r _ name <&"$requests"; do
    # The program has yet to reach its read.
    sleep 1
    if [[ $way == gcore ]]; then
      gcore -o core "$pid" >/dev/null 2>&1
    else
      "$heapcore" capture "$pid" -o "core.$pid"
    fi
    pack "core.$pid" "$name.core"
    rm "core.$pid"
    echo >&"$answers"
  done
  wait "$pid"
}

c++ -O1 -g -fno-builtin -pthread -o shop shop.cpp
pack shop shop
take capture ./shop
# With -S and a numpy of its own, Python neither runs nor lists the machine's other packages.
cp -a /usr/lib/python3/dist-packages/numpy .
take gcore OPENBLAS_NUM_THREADS=1 MALLOC_ARENA_MAX=1 /usr/bin/python3 -B -S service.py
