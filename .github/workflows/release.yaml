# Pushing the tag vX.Y.Z makes a draft release of that version.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  check:
    uses: ./.github/workflows/ci.yaml

  release:
    needs: check
    # The oldest runner, since the binary needs the C library that it was built with, or a later one.
    runs-on: ubuntu-22.04
    timeout-minutes: 60
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: cargo xtask dist
      - name: Check that each crate builds from its package
        env:
          K8S_OPENAPI_ENABLED_VERSION: "1.34"
        run: cargo package --workspace --exclude xtask --locked
      - name: Check that the tag is the version
        run: test "$(target/release/moorline --version)" = "moorline ${GITHUB_REF_NAME#v}"
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes target/dist/*
