#!/usr/bin/env bash
# Tests the light install on a Windows Python under Wine. Arguments go to pytest.
# It needs uv, micromamba, and Debian's wine, wine64, xvfb and gcc-mingw-w64-x86-64-win32.
set -euo pipefail
cd "$(dirname "$0")/.."
work="${WINE_FOLDER:-$PWD/.wine}"
python="$work/python"
version=3.13
unset PYTHONDONTWRITEBYTECODE # Or every start would compile the libraries anew.
export WINEPREFIX="$work/prefix" WINEDEBUG=-all WINEPATH="Z:$python/Library/bin"
export WINEDLLOVERRIDES="mscoree,mshtml=;ucrtbase=n,b"
export HF_HUB_DISABLE_SYMLINKS=1 # Wine reports success without making the link.

if [ ! -e "$python/bcryptprimitives.dll" ]; then
  micromamba create --quiet --yes --prefix "$python" --platform win-64 --channel conda-forge "python=$version"
  rm "$python/DLLs/_wmi.pyd" # Wine cannot run it, and Python does without.
  # Nor does Wine 8 have this, and shutil does without.
  echo 'import _winapi; vars(_winapi).pop("CopyFile2", None)' >"$python/Lib/site-packages/wine.pth"
  WINEDLLOVERRIDES="mscoree,mshtml=" xvfb-run --auto-servernum winecfg -v win10
  x86_64-w64-mingw32-gcc -shared -o "$python/bcryptprimitives.dll" scripts/wine_gaps.c
  wine reg add 'HKLM\Software\Microsoft\WindowsRuntime\ActivatableClassId\Windows.UI.ViewManagement.UISettings' \
    /v DllPath /d bcryptprimitives.dll /f
fi
uv build --quiet --wheel --out-dir "$work"
uv pip install --quiet --python-platform x86_64-pc-windows-msvc --python-version "$version" \
  --only-binary :all: --target "$python/Lib/site-packages" --reinstall-package napari-splice \
  "$(echo "$work"/*.whl)[test]" "PySide6-Essentials<6.10" # Later ones need an ICU that Wine 8 lacks.

# Under Wine, Python can write to a pipe but not to a redirected file.
OMP_NUM_THREADS=1 xvfb-run --auto-servernum --server-args="-screen 0 1366x768x24" \
  wine "$python/python.exe" -m pytest "$@" 2>&1 </dev/null | cat
