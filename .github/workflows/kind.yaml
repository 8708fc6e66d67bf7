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
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - run: make e2e-kind
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: e2e-kind
          path: .unsettle/e2e-kind
          include-hidden-files: true
