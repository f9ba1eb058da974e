name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - name: Build the sdist and the wheel, and test them
        run: scripts/release
      - name: Start the executable under glibc 2.28
        run: |
          unzip -q dist/*.whl -d "$RUNNER_TEMP/wheel"
          chmod +x "$RUNNER_TEMP"/wheel/*.data/scripts/fxreduce
          docker run --rm --volume "$RUNNER_TEMP/wheel:/wheel:ro" almalinux:8 \
            sh -c '/wheel/*.data/scripts/fxreduce --version'
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist

  pythons:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        python: ["3.10", "3.11", "3.12", "3.13", "3.14"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - run: pip install -q torch numpy
      - run: python scripts/try_install.py dist/*.whl

  attach:
    if: github.ref_type == 'tag'
    needs: pythons
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --verify-tag
        env:
          GH_TOKEN: ${{ github.token }}
