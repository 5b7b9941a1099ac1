#!/usr/bin/env bash
# Builds the wheel, installs it without torch on the newest supported Python with the newest
# libraries, and tests it there. Arguments replace the choice of tests. It needs uv (in `dev`).
set -euo pipefail
cd "$(dirname "$0")/.."
unset PYTHONDONTWRITEBYTECODE # Or every start would compile the libraries anew.
python=3.14
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# uv downloads a Python from GitHub, which some networks block.
if command -v micromamba >/dev/null; then
  micromamba create --quiet --yes --prefix "$work/python" --channel conda-forge "python=$python"
  python="$work/python/bin/python"
fi
uv build --quiet --wheel --out-dir "$work"
uv venv --quiet --python "$python" "$work/venv"
uv pip install --quiet --python "$work/venv" --only-binary :all: "$(echo "$work"/*.whl)[test]"

"$work/venv/bin/python" -c 'import importlib.util as u; assert not u.find_spec("torch"), "torch is installed"'
[ $# -gt 0 ] || set -- tests/test_main_job.py tests/released tests/slide tests/remote/test_web.py \
  tests/gui/test_browsing.py tests/gui/test_similar.py::test_the_main_job
OMP_NUM_THREADS=1 "$work/venv/bin/python" -m pytest --numprocesses 2 --dist loadfile "$@"
