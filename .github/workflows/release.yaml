# Pushing a tag such as v0.1.0 publishes the image and the chart to the repository's own container registry.
name: release
on:
  push:
    tags: ['v*']
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      # The upgrade tests build earlier releases from the history.
      - uses: actions/checkout@v4
        with: { fetch-depth: 0 }
      - uses: actions/setup-node@v4
        with: { node-version: 22 }
      # The checks install Kubernetes, Helm and actionlint with it. They fetch promtool themselves.
      - uses: mamba-org/setup-micromamba@v2
        with: { init-shell: none }
      - name: Check that the tag is the package's version
        run: test "v$(node -p "require('./package.json').version")" = "$GITHUB_REF_NAME"
      - run: bash .ci/run
  publish:
    needs: test
    runs-on: ubuntu-latest
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v4
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: azure/setup-helm@v4
      - name: Push the image, then a chart that names it
        env:
          TOKEN: ${{ github.token }}
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}"
          version="${GITHUB_REF_NAME#v}"
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          docker buildx build --platform linux/amd64,linux/arm64 --tag "$image:$version" --push .
          sed -i "s|^  repository: ''|  repository: $image|; /No image is published/d" charts/kube-apportion/values.yaml
          helm package charts/kube-apportion --version "$version" --app-version "$version"
          helm push "kube-apportion-$version.tgz" "oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
