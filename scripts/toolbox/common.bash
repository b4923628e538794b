# Sourced by the scripts in this folder. Each installs what some tests need, and can be run again.
# shellcheck shell=bash
set -euo pipefail

TOOLBOX=${HEAPCORE_TOOLBOX:-$HOME/.cache/heapcore-toolbox}
mkdir -p "$TOOLBOX"

# Installs those of the Debian packages that are missing.
apt_install() {
  local package missing=() sudo=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${Status}' "${package%%=*}" 2>/dev/null) == *" installed" ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get -qq update
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get -qq -o DPkg::Lock::Timeout=600 install --no-install-recommends "${missing[@]}" >/dev/null
}

# conda_env FOLDER PACKAGE...: a conda-forge environment in the toolbox.
conda_env() {
  local prefix=$TOOLBOX/$1
  shift
  [[ -e $prefix/.complete ]] && return
  rm -rf "$prefix"
  micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "$prefix" "$@"
  touch "$prefix/.complete"
}
