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

# wheel PACKAGE RELEASE PYTHON
wheel() {
  local folder=$TOOLBOX/$1-$2
  [[ -e $folder/.complete ]] && return
  rm -rf "$folder"
  "$TOOLBOX/python/$3/bin/python" -m pip --quiet install --no-deps --only-binary :all: \
    --target "$folder" "$1==$2"
  touch "$folder/.complete"
}

# One release for each layout of an image, and of a greenlet.
wheel pillow 4.1.1 2.7
wheel pillow 9.5.0 3.9
wheel pillow 13.0.0 3.12
wheel greenlet 1.1.3 3.9
wheel greenlet 3.2.4 3.12

# A server with forked workers.
wheel gunicorn 23.0.0 science
