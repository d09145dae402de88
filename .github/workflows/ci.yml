name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    container: debian:12  # It has g++ 12, the oldest that Sinter supports, and Clang 19.
    timeout-minutes: 60
    steps:
      # Without git, the checkout would be no repository, and tools/lint asks git which files are sources.
      - name: Install git
        run: apt-get update && apt-get install --yes --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Let git use a checkout that another user owns
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - name: Get NVRTC and the CUDA headers
        run: |
          cuda_home=$(tools/get-cuda /opt)
          echo "CUDA_HOME=$cuda_home" >>"$GITHUB_ENV"
      - name: Lint, build and test
        run: .ci/run
