#!/usr/bin/env bash
# Formatting and lints for all code. scripts/toolbox/05-linters.sh installs the tools.
cd "$(dirname "$0")/.." || exit
# shellcheck source=scripts/toolbox/common.bash
source scripts/toolbox/common.bash

git ls-files -z '*.rs' | xargs -0 rustfmt --check --edition 2024
cargo clippy --locked --workspace --all-targets -- -D warnings
# Nothing else builds the fuzz targets' entry points.
cargo rustc --locked --lib --profile check -- --cfg fuzzing -D warnings
RUSTDOCFLAGS='-D warnings' cargo doc --locked --no-deps --lib

# Only now, since with another PATH cargo builds PyO3 again, and the tests with it.
PATH=$PATH:$TOOLBOX/linters/bin
ruff check .
ruff format --check .
mypy --strict scripts
mypy --strict --python-executable "$TOOLBOX/readers/bin/python" python/heapcore
git ls-files -z '*.sh' '*.bash' .ci/run | xargs -0 shellcheck --external-sources
