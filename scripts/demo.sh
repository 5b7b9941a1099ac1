#!/usr/bin/env bash
# Installs the plugin and its window, without torch, and opens the demo.
set -euo pipefail
root="$(dirname "$0")/.."
bash "$root/scripts/install.sh" qt --no-compile # Most modules are never imported.
unset PYTHONDONTWRITEBYTECODE # Or every start would compile the libraries anew.
exec "$root/.venv/bin/napari-splice" demo "$@"
