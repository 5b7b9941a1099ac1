#!/usr/bin/env bash
# Installs the plugin and its window, without torch, and opens the demo.
set -euo pipefail
root="$(dirname "$0")/.."
bash "$root/scripts/install.sh" qt
exec "$root/.venv/bin/napari-splice" demo "$@"
