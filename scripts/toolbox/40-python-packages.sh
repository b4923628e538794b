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
