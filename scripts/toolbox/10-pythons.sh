#!/usr/bin/env bash
# Every supported CPython as python/VERSION: pyenv's build where there is one, else conda-forge's.
# shellcheck source=scripts/toolbox/common.bash
source "$(dirname "$0")/common.bash"

apt_install gcc g++ gdb python3 python3-dbg python3-numpy
mkdir -p "$TOOLBOX/python"
for version in 2.7 3.6 3.7 3.8 3.9 3.10 3.11 3.12 3.13 3.14; do
  builds=("${PYENV_ROOT:-$HOME/.pyenv}/versions/$version".*)
  if [[ -x ${builds[0]}/bin/python ]]; then
    ln -sfn "${builds[0]}" "$TOOLBOX/python/$version"
  else
    conda_env "python/$version" "python=$version" pip
  fi
done
for version in 3.13 3.14; do
  conda_env "python/${version}t" "python=$version" python-freethreading
done
