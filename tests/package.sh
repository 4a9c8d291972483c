#!/usr/bin/env bash
# Installs the project both ways that a user might, and runs each copy from outside the checkout.
# usage: package.sh PYTHON
set -euo pipefail
python=$1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

.venv/bin/pip wheel --quiet --no-deps --wheel-dir "$scratch" .
for source in "$scratch"/*.whl "git+file://$PWD"; do
  echo "$("$python" --version): $source"
  "$python" -m venv --clear "$scratch/venv"
  "$scratch/venv/bin/pip" install --quiet "$source"
  PROGRAM_UNDER_TEST="$scratch/venv/bin/supervise" \
    .venv/bin/python tests/real_agents/loopback_only.py .venv/bin/pytest -q -n auto -m shipped
done
