name: CI
on: [push, pull_request]
permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    container: debian:12
    strategy:
      matrix:
        command: [.ci/run, scripts/test --sanitize]
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE" && ${{ matrix.command }}

  portable:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: sudo git config --global --add safe.directory '*'
      - run: sudo env "PATH=$PATH" scripts/test-portable --all
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: build/dist

  action:
    strategy:
      matrix:
        runner: [ubuntu-22.04, ubuntu-24.04]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - uses: ./
        with:
          run: fpe-me selftest
      - run: fpe cases run log-of-zero
