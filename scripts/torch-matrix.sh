#!/usr/bin/env bash
# Checks device memory on the releases of PyTorch that the ordinary tests leave out. They take 7 GB.
#
#   scripts/torch-matrix.sh
cd "$(dirname "$0")/.." || exit
# shellcheck source=scripts/toolbox/torch.bash
source scripts/toolbox/torch.bash

for release in 2.0.1 2.4.1 2.8.0 2.12.1 2.16.0; do
  torch_on_standins "$release"
done
CI=1 cargo test --test suite python::devices -- --include-ignored
