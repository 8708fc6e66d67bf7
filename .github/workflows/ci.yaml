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
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - uses: actions/cache@v4
        with:
          path: ~/.cache/unsettle
          key: kubernetes-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('internal/backend/assets/assets.go') }}
      - name: Allow private namespaces
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run
        env:
          CHROMIUM: google-chrome
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: histories-and-logs
          path: .unsettle/
          include-hidden-files: true
