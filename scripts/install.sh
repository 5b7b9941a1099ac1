#!/usr/bin/env bash
# Installs napari-splice with the extra named by $1 into .venv, and what Qt needs on Debian or Ubuntu.
# Further arguments go to pip, and SYSTEM_PACKAGES to apt.
set -euo pipefail
cd "$(dirname "$0")/.."

if command -v apt-get >/dev/null; then
  packages=(xvfb xauth libgl1-mesa-dri libglx-mesa0 libgl1 libegl1 libglib2.0-bin libdbus-1-3
    libxkbcommon-x11-0 libfontconfig1 fonts-dejavu-core
    libxcb-{cursor0,icccm4,image0,keysyms1,randr0,render-util0,shape0,xinerama0} ${SYSTEM_PACKAGES-})
  python3 -c 'import ensurepip' 2>/dev/null || packages+=(python3-venv)
  if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
    [ "$(id -u)" = 0 ] && as_root=() || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
      apt-get install -y -qq --no-install-recommends "${packages[@]}"
  fi
fi

[ -x .venv/bin/pip ] || python3 -m venv .venv
installed=".venv/installed-$1"
if ! cmp -s pyproject.toml "$installed"; then
  echo "Installing napari-splice into .venv. The first time takes a few minutes." >&2
  .venv/bin/pip install --quiet --editable ".[$1]" "${@:2}"
  cp pyproject.toml "$installed"
fi
