#!/usr/bin/env bash
# The programs that read heapcore's reports and exports: Chromium, pprof and DuckDB.
# shellcheck source=scripts/toolbox/common.bash
source "$(dirname "$0")/common.bash"

apt_install chromium fonts-dejavu-core golang-go python3-venv
readers=$TOOLBOX/readers
if [[ ! -e $readers/.complete ]]; then
  /usr/bin/python3 -m venv --clear "$readers"
  "$readers/bin/pip" install --quiet --no-compile 'duckdb>=1.1,<2' 'playwright>=1.48,<2'
  touch "$readers/.complete"
fi
