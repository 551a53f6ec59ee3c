name: CI

on: [push, pull_request]

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          # Blender's two Pythons, then the backend's.
          python-version: |
            3.11
            3.13
            3.14
      - if: runner.os == 'Linux'
        run: .ci/run
      - if: runner.os != 'Linux'
        run: |
          python launch.py generate "a flared dress" -o dress.glb
          python launch.py lint
          python="$(ls .venv/bin/python .venv/Scripts/python.exe 2>/dev/null || true)"
          "$python" -m pytest tests/backend_tests/{test_pipeline.py,simulation,export}
