# Tests that need Click, FastClick, p4c or bmv2 are skipped here. Run `make test-upstream` where they are installed.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  make:
    name: make ${{ matrix.target }}, Python ${{ matrix.python }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        target: [test, test-install]
        python: ["3.11", "3.13"]
        include:
          - target: lint
            python: "3.11"
    container:
      # Debian 12, as root. Labs make namespaces, and tests leave orphans for an init to reap.
      image: python:${{ matrix.python }}-bookworm
      options: --privileged --init --sysctl net.ipv6.conf.all.disable_ipv6=0
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # The runner's user owns the workspace, and git as root refuses to read another user's.
      - run: chown -R root:root .
      - run: make ${{ matrix.target }}
