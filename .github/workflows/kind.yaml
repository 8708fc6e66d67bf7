name: kind

on:
  pull_request:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  e2e-kind:
    runs-on: ubuntu-latest
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-go@v6
        with:
          go-version: 1.26.x
          check-latest: true
      - run: make e2e-kind
      - if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: e2e-kind
          path: .unsettle/e2e-kind
          include-hidden-files: true
