#!/usr/bin/env bash
# Takes the committed cores in tests/fixtures/cores again, with an empty environment in a neutral folder.
set -euo pipefail
fixtures=$(cd "$(dirname "$0")/../tests/fixtures" && pwd)
folder=$(mktemp -d /tmp/example.XXXXXX)
trap 'rm -rf "$folder"' EXIT
cp "$fixtures"/python/{scratch_space,pause}.py "$folder"
cd "$folder"

coproc program { exec env -i /usr/bin/python3 -B -S scratch_space.py; }
pid=$!
while read -r _ name <&"${program[0]}"; do
  gcore -o core "$pid" >/dev/null 2>&1
  zstd -q -19 -f "core.$pid" -o "$fixtures/cores/$name.core.zst"
  echo >&"${program[1]}"
  [[ $name != second ]] || break
done
