#!/usr/bin/env bash
# Runs a coverage-guided fuzzer, with overflow checks and on stable Rust:
#
#   scripts/fuzz.sh reader|decoders|commands [SECONDS [LIBFUZZER_OPTION...]]
#
# Its corpus and its finds are kept in target/fuzz/TARGET.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD target=$1 seconds=${2:-1200}
work=$root/target/fuzz/$target
host=$(rustc --print host-tuple)

heapcore() { cargo run --quiet --manifest-path "$root/Cargo.toml" -- "$@"; }

# Small cores of one process: subject.core from capture, and gcore.PID.
take_cores() {
  cc -O1 -pthread -DBLOCKS=100 -o subject "$root/tests/fixtures/native/subject.c"
  coproc env -i MALLOC_ARENA_MAX=1 ./subject idle
  local pid=$COPROC_PID
  grep -q SNAP <&"${COPROC[0]}"
  gcore -o gcore "$pid" >/dev/null 2>&1
  heapcore capture "$pid" -o subject.core
  kill "$pid"
}

seed_reader() {
  take_cores
  cp subject.core gcore.* corpus
  for packer in zstd lz4 xz gzip bzip2; do "$packer" -c <subject.core >"corpus/$packer"; done
  python3 "$root/tests/fixtures/python/apport_report.py" gzip <subject.core >corpus/apport
  zip -q corpus/archive.zip subject.core
  tar cf corpus/archive.tar corpus/zstd
}

# The damage test leaves a sound core of each allocator. Each gets one list of random damage.
seed_decoders() {
  (cd "$root" && HEAPCORE_DAMAGED=0 cargo test --quiet --test suite damage)
  cp -r "$root/target/tmp/damage/sound" .
  local number=0
  for core in sound/*; do
    { printf '%b' "\\x$(printf %x $((number++)))" && head -c 2600 /dev/urandom; } >"corpus/${core#*/}"
  done
}

# Each line of the help becomes a command, and its words are the dictionary.
seed_commands() {
  take_cores
  local block
  block=$(heapcore subject.core -c 'enumerate used' | sed -n 20p)
  for topic in '' count list describe summarize dump path tree print find sets switches; do
    heapcore subject.core -c "help $topic" 2>/dev/null || true
  done | sed -E "s/^ +//; s/  .*//; s/ADDRESS/$block/" | sort -u >lines
  sed -E 's/\[[^]]*\]//g; s/BOOL/true/; s/SET/used/; s/\b[A-Z_]{2,}\b/18/g; s/^Example: //
    s|^/|used /|; h; s/^/describe /p; g' lines | split -l 1 -a 4 - corpus/seed-
  grep -oE '[/%]?[A-Za-z0-9]+' lines | sort -u | sed 's/.*/" &"/' >words
}

# Naming the target keeps the flags from build scripts. The lock file is heapcore's own.
cp Cargo.lock tests/fuzz/
RUSTFLAGS="--cfg fuzzing -Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3
  -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table"
RUSTFLAGS=${RUSTFLAGS//$'\n'/} cargo build --quiet --manifest-path tests/fuzz/Cargo.toml \
  --config profile.dev.package.heapcore.opt-level=1 \
  --target "$host" --target-dir target/fuzz/build

if [[ ! -d $work/corpus ]]; then
  mkdir -p "$work/corpus"
  (cd "$work" && "seed_$target")
fi
cd "$work"
[[ -e words ]] && set -- "$target" "$seconds" -dict=words "${@:3}"
time "$root/target/fuzz/build/$host/debug/$target" corpus -max_total_time="$seconds" \
  -timeout=10 -rss_limit_mb=2000 -print_final_stats=1 "${@:3}"
