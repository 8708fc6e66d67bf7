name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-go@v6
        with:
          go-version: 1.26.x
          check-latest: true
      - uses: actions/cache@v5
        with:
          path: ~/.cache/unsettle
          key: kubernetes-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('internal/backend/assets/assets.go') }}
      - name: Allow private namespaces
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run
        env:
          CHROMIUM: google-chrome
      - if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: histories-and-logs
          path: .unsettle/
          include-hidden-files: true
