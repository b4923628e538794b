#!/usr/bin/env bash
# The runtimes that heapcore names without decoding their heaps.
# shellcheck source=scripts/toolbox/common.bash
source "$(dirname "$0")/common.bash"

apt_install perl ruby r-base-core golang-go
command -v node >/dev/null || apt_install nodejs
command -v javac >/dev/null || apt_install default-jdk-headless
