# The tests on each system, and on the lowest versions allowed. .ci/run is the whole check on Linux.
name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.13"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - name: Install
        run: |
          python -m pip install torch --index-url https://download.pytorch.org/whl/cpu
          python -m pip install -e ".[test]"
      - name: Train, serve and export as a user would
        working-directory: ${{ runner.temp }}
        run: |
          recbole-vq doctor
          recbole-vq --model=VQRecPlus --dataset=ml-100k --epochs=1 --output=run
          recbole-vq recommend run/model --history=50,172
          recbole-vq export run/model --output=export
      - name: Test
        run: python -m pytest -n 2
        env:
          # Unlike the package, its tests load faiss beside torch, to check results against it.
          KMP_DUPLICATE_LIB_OK: "TRUE"
          OMP_NUM_THREADS: "1"

  lowest:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install
        run: |
          lowest=$(sed -n 's/^ *torch>=\([0-9.]*\).*/\1/p' setup.cfg)
          python -m pip install "torch==$lowest" --index-url https://download.pytorch.org/whl/cpu
          python -m pip install -e ".[test]"
      - run: .ci/lowest python
