# A tag such as contingency-matching-v0.2.0 publishes that package, by trusted publishing.
name: release

on:
  push:
    tags: ["contingency-*-v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yml

  build:
    needs: test
    runs-on: ubuntu-latest
    outputs:
      package: ${{ steps.tag.outputs.package }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - id: tag
        name: Build the package that the tag names, at the version that it names
        run: |
          package="${GITHUB_REF_NAME%-v*}"
          pip install build twine
          python -m build --outdir dist "packages/$package"
          test -f "dist/${package//-/_}-${GITHUB_REF_NAME##*-v}.tar.gz"
          twine check --strict dist/*
          echo "package=$package" >> "$GITHUB_OUTPUT"
      - name: Refuse contingency-llm until this repository has published its siblings
        if: steps.tag.outputs.package == 'contingency-llm'
        run: |
          git ls-remote --exit-code --tags origin 'contingency-matching-v*'
          git ls-remote --exit-code --tags origin 'contingency-hil-v*'
          wheel=$(ls dist/*.whl)
          pip install --dry-run --only-binary :all: "${wheel}[schedules]"
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist

  publish:
    needs: build
    runs-on: ubuntu-latest
    environment: ${{ needs.build.outputs.package }}
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - uses: pypa/gh-action-pypi-publish@release/v1
