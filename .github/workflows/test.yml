name: test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.13"]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: pip install "nox[uv]"
      - run: nox

  checks:
    strategy:
      fail-fast: false
      matrix:
        sessions: [lint types site, slow, install, local]
    runs-on: ubuntu-latest
    env:
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0  # The slow session reads the last release's manual.
      - uses: actions/setup-python@v5
        with:
          python-version: |
            3.13
            3.11
      - run: pip install "nox[uv]"
      - run: nox -s ${{ matrix.sessions }}

  firmware:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: sudo apt-get update && xargs sudo apt-get install -y < .ci/debian-packages
      - run: pip install "nox[uv]" platformio
      - run: pio run -d firmware/teensy41
      - run: nox -s firmware
