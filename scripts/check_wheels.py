"""Check that `pip install ".[qt]"` compiles nothing on each supported system. It needs uv.

pip takes the newest release even where that has no wheel. So this resolves as pip would, and then
asks for wheels of exactly those releases.
"""

import os
import subprocess
import sys
from pathlib import Path

PROJECT = Path(__file__).parents[1] / "pyproject.toml"
PYTHONS = ("3.11", "3.12", "3.13", "3.14")
SYSTEMS = {
    "Linux": ("x86_64-manylinux_2_34", PYTHONS),
    "Windows": ("x86_64-pc-windows-msvc", PYTHONS),
    "macOS 14, Apple silicon": ("aarch64-apple-darwin", PYTHONS),
    "macOS 14, Intel": ("x86_64-apple-darwin", PYTHONS[:-1]),
}


def resolve(platform: str, python: str, *arguments: str, pins: str = "") -> str:
    line = ["uv", "pip", "compile", "--quiet", "--no-annotate", "--no-header", *arguments]
    line += ["--python-platform", platform, "--python-version", python]
    environment = os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0"}
    return subprocess.run(
        line, input=pins, env=environment, capture_output=True, text=True, check=True
    ).stdout


if __name__ == "__main__":
    failures = 0
    for system, (platform, pythons) in SYSTEMS.items():
        for python in pythons:
            try:
                pins = resolve(platform, python, str(PROJECT), "--extra", "qt")
                resolve(platform, python, "-", "--only-binary", ":all:", pins=pins)
                print(f"{system}, Python {python}: {len(pins.splitlines())} wheels")
            except subprocess.CalledProcessError as error:
                print(f"{system}, Python {python}: {error.stderr}")
                failures += 1
    sys.exit(failures)
