name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: Linux 3.11, os: ubuntu-latest, python: "3.11" }
          - { name: Linux 3.13, os: ubuntu-latest, python: "3.13" }
          - { name: macOS, os: macos-latest, python: "3.13" }
          - { name: Windows, os: windows-latest, python: "3.13" }
          - name: Oldest dependencies
            os: ubuntu-latest
            python: "3.11"
            pip: --constraint .ci/floors.txt
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: .ci/run ${{ matrix.pip }}
        shell: bash
        env:
          PYTHON: python
          PYTHONUTF8: 1
