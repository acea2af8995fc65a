# Publishing a release pushes its two images, made from the release's own archives. A draft pushes nothing.
# CONTRIBUTING.md lists the variables and secrets that name the registry.
name: Images

on:
  release:
    types: [published]

permissions:
  contents: read

env:
  GH_REPO: ${{ github.repository }}
  TAG: ${{ github.event.release.tag_name }}

jobs:
  build:
    strategy:
      matrix:
        include:
          - {arch: amd64, archive: x86_64-linux, runner: ubuntu-24.04}
          - {arch: arm64, archive: aarch64-linux, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: sudo apt-get update && sudo apt-get install --yes buildah podman
      - name: Take the binary from the release
        env:
          ARCHIVE: ${{ matrix.archive }}
          GH_TOKEN: ${{ github.token }}
        run: |
          name="moorline-${TAG#v}-$ARCHIVE"
          gh release download "$TAG" --pattern "$name.tar.gz*"
          sha256sum --check "$name.tar.gz.sha256"
          mkdir -p "binaries/$ARCH"
          tar --extract --strip-components=2 --directory "binaries/$ARCH" --file "$name.tar.gz" "$name/bin/moorline"
      - name: Build the images, and start each
        run: |
          mkdir images
          build() {
            buildah build -f "$2" --build-arg BINARY=prebuilt --platform "linux/$ARCH" --tag "$1" \
              --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
              --label "org.opencontainers.image.version=${TAG#v}" binaries
            test "$(podman run --rm --network=none --entrypoint moorline "localhost/$1" --version)" = "moorline ${TAG#v}"
            buildah push "localhost/$1" "oci-archive:images/$1-$ARCH.tar"
          }
          build moorline deploy/sync/Containerfile
          build moorline-stacks deploy/stacks/Containerfile
      - uses: actions/upload-artifact@v4
        with:
          name: images-${{ matrix.arch }}
          path: images
          if-no-files-found: error
          retention-days: 7

  push:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
      packages: write
    env:
      PREFIX: ${{ vars.IMAGE_PREFIX }}
    steps:
      - run: sudo apt-get update && sudo apt-get install --yes buildah
      - name: Log in to the registry
        env:
          # Never a fallback: a forgotten secret must not send the token to somebody else's registry.
          LOGIN: ${{ vars.REGISTRY_USES_TOKEN == 'true' && github.actor || secrets.REGISTRY_USER }}
          PASSWORD: ${{ vars.REGISTRY_USES_TOKEN == 'true' && github.token || secrets.REGISTRY_PASSWORD }}
        run: |
          if [ -z "$PREFIX" ]; then
            echo "::error::Set the variable IMAGE_PREFIX to the registry and path for the images, and run this job again."
            exit 1
          fi
          if [ -z "$LOGIN" ] || [ -z "$PASSWORD" ]; then
            echo "::error::Set the secrets REGISTRY_USER and REGISTRY_PASSWORD, or the variable REGISTRY_USES_TOKEN."
            exit 1
          fi
          printenv PASSWORD | buildah login --username "$LOGIN" --password-stdin "${PREFIX%%/*}"
      - uses: actions/download-artifact@v4
        with:
          pattern: images-*
          merge-multiple: true
          path: images
      - name: Push each image, for both architectures under one tag
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          tags=("${TAG#v}")
          # Not a prerelease, nor a fix of an older line.
          if [ "$(gh release view --json tagName --jq .tagName)" = "$TAG" ]; then
            tags+=(latest)
          fi
          for image in moorline moorline-stacks; do
            buildah manifest create "$image"
            for arch in amd64 arm64; do
              buildah manifest add "$image" "oci-archive:images/$image-$arch.tar"
            done
            for tag in "${tags[@]}"; do
              buildah manifest push --all "$image" "docker://$PREFIX/$image:$tag"
            done
          done
