name: Nightly exploration

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  long-hunts:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-go@v6
        with:
          go-version: 1.26.x
          check-latest: true
      - run: make e2e-long

  explore:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-go@v6
        with:
          go-version: 1.26.x
          check-latest: true
      - run: make build
      # Every shard takes the same seed, so that they split one list of pairs.
      - name: Explore
        run: >-
          bin/unsettle explore scenarios/*/lifecycle.yaml --budget 45m --seed "$GITHUB_RUN_NUMBER"
          --shard ${{ matrix.shard }}/${{ strategy.job-total }} --out results
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: shard-${{ matrix.shard }}
          path: results

  report:
    needs: explore
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-go@v6
        with:
          go-version: 1.26.x
          check-latest: true
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          path: shards
      - run: make build
      - run: bin/unsettle report shards/*
