#!/usr/bin/env bash
# Builds only the static binary, in target/dist/.
exec "$(dirname "$0")/build-dist.sh" static
