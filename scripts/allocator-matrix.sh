#!/usr/bin/env bash
# Checks more releases of jemalloc, tcmalloc and mimalloc against a ledger than CI has time for.
# Any other library that is put in the same folder, named ALLOCATOR-ANYTHING.so, is checked too.
# shellcheck source=scripts/toolbox/common.bash
source "$(dirname "$0")/toolbox/common.bash"

matrix=$TOOLBOX/allocators/matrix
mkdir -p "$matrix"

# release ALLOCATOR PACKAGE LIBRARY VERSION...
release() {
  local allocator=$1 package=$2 library=$3 version
  for version in "${@:4}"; do
    conda_env "allocators/$package-$version" "$package=$version"
    ln -sfn "../$package-$version/lib/$library" "$matrix/$allocator-$version.so"
  done
}

release jemalloc jemalloc libjemalloc.so 5.0.1 5.1.0 5.2.1
release tcmalloc gperftools libtcmalloc.so 2.7 2.9.1 2.17.2 2.18.1
release mimalloc mimalloc libmimalloc.so 3.1.5 3.2.8 3.3.2
cd "$(dirname "$0")/.."
CI=1 cargo test --test suite mallocs::every_release_in_the_matrix -- --ignored --nocapture
