#!/usr/bin/env bash
# CPython 3.15, and the libraries whose objects the Python tests look at.
# shellcheck source=scripts/toolbox/common.bash
source "$(dirname "$0")/common.bash"

conda_env python/3.15 "python=3.15"
conda_env python/science "python=3.12" "numpy>=2" pandas pytorch-cpu

if [[ ! -d $TOOLBOX/cython-0.22/Cython ]]; then
  "$TOOLBOX/python/2.7/bin/python" -m pip --quiet install --target "$TOOLBOX/cython-0.22" \
    --install-option=--no-cython-compile Cython==0.22
fi

# pillow RELEASE PYTHON: one release for each layout of an image.
pillow() {
  local folder=$TOOLBOX/pillow-$1
  [[ -e $folder/.complete ]] && return
  rm -rf "$folder"
  "$TOOLBOX/python/$2/bin/python" -m pip --quiet install --no-deps --only-binary :all: \
    --target "$folder" "Pillow==$1"
  touch "$folder/.complete"
}

pillow 4.1.1 2.7
pillow 9.5.0 3.9
pillow 13.0.0 3.12
