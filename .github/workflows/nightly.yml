name: nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  slow-tests:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v4
      - name: Install a later torch, for the round trip
        run: |
          python3 -m venv "$RUNNER_TEMP/later"
          "$RUNNER_TEMP/later/bin/pip" install -q torch==2.16.0 numpy -r requirements-nightly.txt
          echo "FXREDUCE_TEST_PYTHONS=$RUNNER_TEMP/later/bin/python" >> "$GITHUB_ENV"
      - run: scripts/nightly

  suite:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        torch: ["2.5.1", "2.8.0", "2.14.1", "2.16.0", "newest", "nightly"]
    steps:
      - uses: actions/checkout@v4
      - name: Build
        run: scripts/setup
      - name: Install the torch under test
        env:
          TORCH: ${{ matrix.torch }}
        run: |
          python3 -m venv "$RUNNER_TEMP/tested"
          case $TORCH in
            newest) wanted=(torch) ;;
            nightly) wanted=(--pre torch --index-url https://download.pytorch.org/whl/nightly/cpu) ;;
            *) wanted=("torch==$TORCH") ;;
          esac
          "$RUNNER_TEMP/tested/bin/pip" install -q numpy setuptools
          "$RUNNER_TEMP/tested/bin/pip" install -q "${wanted[@]}"
      - name: Check the private names that the hooks use
        run: .venv/bin/fxreduce doctor --python "$RUNNER_TEMP/tested/bin/python"
      - name: Fetch the last results
        uses: actions/cache/restore@v4
        with:
          path: results/results.json
          key: suite-${{ matrix.torch }}-${{ github.run_id }}
          restore-keys: suite-${{ matrix.torch }}-
      - name: Run the suite
        run: |
          baseline=()
          if [[ -f results/results.json ]]; then baseline=(--baseline results/results.json); fi
          .venv/bin/fxreduce suite cases --config configs/nightly.yaml --minify -o results \
            --python "$RUNNER_TEMP/tested/bin/python" "${baseline[@]}"
      - name: Show the summary
        if: always()
        run: cat results/summary.md >> "$GITHUB_STEP_SUMMARY"
      - name: Keep the results for tomorrow
        if: always()
        uses: actions/cache/save@v4
        with:
          path: results/results.json
          key: suite-${{ matrix.torch }}-${{ github.run_id }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: results-${{ matrix.torch }}
          path: results
