#!/usr/bin/env bash
# R and Go, and the runtimes that heapcore names without decoding their heaps.
# shellcheck source=scripts/toolbox/common.bash
source "$(dirname "$0")/common.bash"

apt_install perl ruby r-base-core r-cran-lobstr python3-rpy2 golang-go
command -v node >/dev/null || apt_install nodejs
command -v javac >/dev/null || apt_install default-jdk-headless
conda_env go-1.26 go-nocgo=1.26
# Its layout is not known.
conda_env r-3.4 r-base=3.4
