#!/usr/bin/env bash
# Installs everything, then checks lint, format, types, import rules, the manifest and the tests.
# Without arguments, which go to pytest, it goes on to test the light install.
set -euo pipefail
cd "$(dirname "$0")/.."
# The tests of remote slides start these servers themselves, on this computer alone.
SYSTEM_PACKAGES="nginx-light orthanc orthanc-dicomweb" bash scripts/install.sh dev
PATH="$PWD/.venv/bin:$PATH"
ruff check
ruff format --check
mypy
lint-imports
npe2 validate src/napari_splice/napari.yaml
# One thread a worker: spinning thread pools starve each other.
OMP_NUM_THREADS=1 pytest --numprocesses 2 --dist loadfile "$@"
[ $# -gt 0 ] || bash scripts/test_light.sh
