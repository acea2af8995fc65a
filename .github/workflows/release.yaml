# Pushing the tag vX.Y.Z makes a draft release of that version. Publishing the draft starts images.yaml.
# Started by hand on a branch, this builds the archives and drafts nothing.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  check:
    uses: ./.github/workflows/ci.yaml

  crates:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - name: Check that each crate builds from its package
        env:
          K8S_OPENAPI_ENABLED_VERSION: "1.34"
        run: cargo package --workspace --exclude xtask --locked

  archive:
    strategy:
      fail-fast: false
      matrix:
        include:
          # The oldest runners, since a binary needs the glibc that it was built with, or a later one.
          # GitHub retires them on 2027-04-17. The images have glibc 2.36, so build in a container after that.
          - {target: x86_64-unknown-linux-gnu, runner: ubuntu-22.04}
          - {target: aarch64-unknown-linux-gnu, runner: ubuntu-22.04-arm}
          - {target: x86_64-unknown-linux-musl, runner: ubuntu-24.04}
          - {target: aarch64-apple-darwin, runner: macos-15}
          - {target: x86_64-apple-darwin, runner: macos-15-intel}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    env:
      TARGET: ${{ matrix.target }}
      # Otherwise the C code of dependencies is built for the runner's own macOS.
      MACOSX_DEPLOYMENT_TARGET: "11.0"
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal --target "$TARGET" && rustup default 1.95
      - if: endsWith(matrix.target, '-musl')
        run: sudo apt-get update && sudo apt-get install --yes musl-tools
      - run: cargo xtask dist --target "$TARGET"
      - name: Install the archive, and render with it
        run: |
          tar -x --strip-components=1 -C "$RUNNER_TEMP" -f target/dist/*.tar.gz
          "$RUNNER_TEMP/bin/moorline" render -f examples/shop
          echo "$RUNNER_TEMP/bin" >> "$GITHUB_PATH"
      - name: Check that the tag is the version
        if: github.ref_type == 'tag'
        run: test "$(moorline --version)" = "moorline ${GITHUB_REF_NAME#v}"
      - name: Check that the binary is static
        if: endsWith(matrix.target, '-musl')
        run: file "$RUNNER_TEMP/bin/moorline" | grep -E 'static-pie linked|statically linked'
      - name: Apply the example in a sandbox
        if: startsWith(matrix.target, 'x86_64-unknown-linux')
        run: moorline rehearse -f examples/shop
      - uses: actions/upload-artifact@v4
        with:
          name: archive-${{ matrix.target }}
          path: target/dist
          if-no-files-found: error
          retention-days: 7

  draft:
    if: github.ref_type == 'tag'
    needs: [check, crates, archive]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: archive-*
          merge-multiple: true
          path: dist
      - name: Draft the release
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes dist/*
