#!/usr/bin/env bash
# Checks the releases of Go and R that the ordinary tests leave out.
#
#   scripts/runtime-matrix.sh
cd "$(dirname "$0")/.." || exit
# shellcheck source=scripts/toolbox/common.bash
source scripts/toolbox/common.bash

for minor in {19..26}; do
  conda_env "go-1.$minor" "go-nocgo=1.$minor"
done
conda_env r-3.6 r-base=3.6
conda_env r-4.5 r-base=4.5 r-lobstr
conda_env r-4.6 r-base=4.6
CI=1 cargo test --test suite -- --ignored _heap::every_release
