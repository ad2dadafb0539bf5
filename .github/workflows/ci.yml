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
  check:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    # The versions of clang-format and clang-tidy decide what passes, so they are Debian 12's.
    container: debian:bookworm
    strategy:
      fail-fast: false
      matrix:
        target: [test, lint]
    steps:
      - name: Install git and make; each target fetches the rest
        run: |
          apt-get update -qq
          apt-get install -qq -y --no-install-recommends ca-certificates git make
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v4
      - run: make ${{ matrix.target }}
