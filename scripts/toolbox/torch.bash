# Sourced by the scripts that need PyTorch's CUDA allocator.
# shellcheck shell=bash
# shellcheck source=scripts/toolbox/common.bash
source "$(dirname "${BASH_SOURCE[0]}")/common.bash"

# torch_on_standins RELEASE: the CUDA wheel, with stand-ins in place of NVIDIA's packages.
torch_on_standins() {
  local folder=$TOOLBOX/torch-$1 python=$TOOLBOX/python/3.11/bin/python scripts
  scripts=$(dirname "${BASH_SOURCE[0]}")/..
  if [[ ! -e $folder/.complete ]]; then
    rm -rf "$folder"
    local install=("$python" -m pip --quiet install --no-compile --target "$folder")
    "${install[@]}" filelock typing-extensions sympy networkx jinja2 fsspec "numpy<2"
    "${install[@]}" --no-deps --upgrade "torch==$1"
    touch "$folder/.complete"
  fi
  "$python" "$scripts/cuda_standins.py" "$folder/torch/lib" "$folder/standins"
  # Compiles what the tests import, which is a small part of all.
  LD_LIBRARY_PATH=$folder/standins PYTHONPATH=$folder "$python" -W ignore -c 'import torch._dynamo'
}
