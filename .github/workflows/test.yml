# This workflow has been checked with actionlint, but has never run.
name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  everything:
    name: Linux, with torch
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: bash scripts/test.sh
      - run: PATH="$PWD/.venv/bin:$PATH" python scripts/check_wheels.py

  light:
    name: ${{ matrix.os }}, without torch
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest, macos-15-intel]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Provide OpenGL on Windows
        uses: pyvista/setup-headless-display-action@v4
      - run: python -m pip install ".[test]"
      - run: python -m pytest
