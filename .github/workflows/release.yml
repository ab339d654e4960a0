name: Release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read
jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {os: ubuntu-24.04, name: linux-x86_64}
          - {os: ubuntu-24.04-arm, name: linux-aarch64}
          - {os: macos-latest, name: macos-aarch64}
          - {os: windows-latest, name: windows-x86_64, suffix: .exe}
    runs-on: ${{ matrix.os }}
    defaults:
      run: {shell: bash}
    env:
      PROGRAM: skilldeck${{ matrix.suffix }}
      PACKAGE: skilldeck-${{ matrix.name }}
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: cargo build --release --locked
      - name: Pack it, and book a meeting with it outside the checkout
        run: |
          mkdir "$PACKAGE"
          cp "target/release/$PROGRAM" README.md LICENSE-* "$PACKAGE"
          tar czf "$PACKAGE.tar.gz" "$PACKAGE"
          cd "$PACKAGE"
          "./$PROGRAM" --data-dir data --now 2030-06-03T09:00 --timezone UTC --yes \
            run "Book A201 tomorrow at 2pm with Mia" | grep M-1001
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ env.PACKAGE }}
          path: ${{ env.PACKAGE }}.tar.gz
  publish:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v4
        with: {merge-multiple: true}
      - run: sha256sum skilldeck-*.tar.gz > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes skilldeck-*.tar.gz SHA256SUMS
