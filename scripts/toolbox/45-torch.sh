#!/usr/bin/env bash
# One release of PyTorch with its CUDA allocator. scripts/torch-matrix.sh has the others.
# shellcheck source=scripts/toolbox/torch.bash
source "$(dirname "$0")/torch.bash"

torch_on_standins 2.16.0
