#!/usr/bin/env bash
# The programs that read heapcore's reports and exports: Chromium, pprof and four readers of Parquet.
# The tests of data frames use those too, and so do the Python module's, with the packages of the second line.
# shellcheck source=scripts/toolbox/common.bash
source "$(dirname "$0")/common.bash"

apt_install chromium fonts-dejavu-core golang-go python3-venv
readers=$TOOLBOX/readers
packages=('duckdb>=1.1,<2' 'playwright>=1.48,<2' 'pyarrow>=18' 'polars>=1' 'pandas>=3' 'numpy>=2' 'fastparquet>=2024.11')
packages+=('pytest>=8' 'mcp>=2.4,<3' 'mypy>=1.15')
if [[ $(cat "$readers/.complete" 2>/dev/null) != "${packages[*]}" ]]; then
  /usr/bin/python3 -m venv "$readers"
  "$readers/bin/pip" install --quiet --no-compile "${packages[@]}"
  echo "${packages[*]}" >"$readers/.complete"
fi
