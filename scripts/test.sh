#!/usr/bin/env bash
# Installs everything, then checks lint, format, types, import rules, the manifest and the tests.
# Without arguments, which go to pytest, it also tests the light install.
set -euo pipefail
cd "$(dirname "$0")/.."
unset PYTHONDONTWRITEBYTECODE # Or every command that a test starts would compile its imports anew.
# The tests of remote slides start these servers themselves, on this computer alone.
SYSTEM_PACKAGES="nginx-light orthanc orthanc-dicomweb" bash scripts/install.sh dev --no-compile
PATH="$PWD/.venv/bin:$PATH"
ruff check
ruff format --check
lint-imports
npe2 validate src/napari_splice/napari.yaml
mypy & # On one core, while the light install mostly waits for its downloads.
[ $# -gt 0 ] || bash scripts/test_light.sh
wait $!
# One thread a worker: spinning thread pools starve each other.
OMP_NUM_THREADS=1 pytest --numprocesses 2 --dist loadfile "$@"
