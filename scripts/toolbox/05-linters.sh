#!/usr/bin/env bash
# What scripts/lint.sh runs beside cargo.
# shellcheck source=scripts/toolbox/common.bash
source "$(dirname "$0")/common.bash"

conda_env linters ruff mypy shellcheck
