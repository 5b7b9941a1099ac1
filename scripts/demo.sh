#!/usr/bin/env bash
# Installs everything and opens the demo.
set -euo pipefail
root="$(dirname "$0")/.."
bash "$root/scripts/install.sh" all
exec "$root/.venv/bin/napari-splice" demo "$@"
