# Diff on the pull request; after the merge, apply the plan that was approved.
# Copy this to .github/workflows/; docs/ci.md explains it.
name: Deploy

on:
  pull_request:
    paths: [deploy/**]
  push:
    branches: [main]
    paths: [deploy/**]

env:
  APP: shop
  MANIFESTS: deploy

# One run at a time to a branch, and a running apply is never cancelled.
concurrency: deploy-${{ github.ref }}

jobs:
  plan:
    runs-on: ubuntu-24.04
    environment: preview
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - id: install
        env:
          URL: ${{ vars.MOORLINE_ARCHIVE_URL }}
          SHA256: ${{ vars.MOORLINE_ARCHIVE_SHA256 }}
        run: |
          cd "$RUNNER_TEMP"
          curl --fail --silent --show-error --location --output moorline.tar.gz "$URL"
          echo "$SHA256  moorline.tar.gz" | sha256sum --check
          tar --extract --strip-components=1 --file moorline.tar.gz
          echo "$PWD/bin" >> "$GITHUB_PATH"

      - id: connect
        env:
          CONTENT: ${{ secrets.KUBECONFIG }}
        run: |
          umask 077
          printenv CONTENT > "$RUNNER_TEMP/kubeconfig"
          echo "KUBECONFIG=$RUNNER_TEMP/kubeconfig" >> "$GITHUB_ENV"

      - id: diff
        run: |
          # Exit 1 means "there are changes". A guard's refusal, or bad input, fails the check.
          moorline diff -f "$MANIFESTS" --app "$APP" --out plan.json -o markdown > "$RUNNER_TEMP/diff.md" || test $? -eq 1

      - id: summary
        run: cat "$RUNNER_TEMP/diff.md" >> "$GITHUB_STEP_SUMMARY"

      - id: comment
        if: ${{ !cancelled() && github.event_name == 'pull_request' }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
        run: |
          if [ -s "$RUNNER_TEMP/diff.md" ]; then
            gh pr comment "$NUMBER" --edit-last --create-if-none --body-file "$RUNNER_TEMP/diff.md"
          fi

      - uses: actions/upload-artifact@v4
        with:
          name: plan
          path: plan.json

  deploy:
    if: github.event_name == 'push'
    needs: plan
    runs-on: ubuntu-24.04
    environment: production
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - id: install
        env:
          URL: ${{ vars.MOORLINE_ARCHIVE_URL }}
          SHA256: ${{ vars.MOORLINE_ARCHIVE_SHA256 }}
        run: |
          cd "$RUNNER_TEMP"
          curl --fail --silent --show-error --location --output moorline.tar.gz "$URL"
          echo "$SHA256  moorline.tar.gz" | sha256sum --check
          tar --extract --strip-components=1 --file moorline.tar.gz
          echo "$PWD/bin" >> "$GITHUB_PATH"

      - id: connect
        env:
          CONTENT: ${{ secrets.KUBECONFIG }}
        run: |
          umask 077
          printenv CONTENT > "$RUNNER_TEMP/kubeconfig"
          echo "KUBECONFIG=$RUNNER_TEMP/kubeconfig" >> "$GITHUB_ENV"

      - uses: actions/download-artifact@v4
        with:
          name: plan

      - id: apply
        run: moorline apply -f "$MANIFESTS" --app "$APP" --plan plan.json --timeout 10m
