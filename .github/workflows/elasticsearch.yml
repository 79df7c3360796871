# The server sets have only Elastic's test builds, and no 9. This runs the tests on its full images.
name: Elasticsearch

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        elasticsearch: [8.19.3, 9.1.3]
    services:
      elasticsearch:
        image: elasticsearch:${{ matrix.elasticsearch }}
        env:
          discovery.type: single-node
          xpack.security.enabled: "false"
          cluster.routing.allocation.disk.threshold_enabled: "false"
          ES_JAVA_OPTS: -Xms1g -Xmx1g
        ports: ["127.0.0.1:9200:9200"]
        options: >-
          --health-cmd "curl -fsS http://127.0.0.1:9200/_cluster/health?wait_for_status=yellow"
          --health-interval 5s --health-timeout 10s --health-retries 36
    env:
      # Tests that kill the search server, or need one of their own, still use their server set's.
      ROWRELAY_TEST_SEARCH_URL: http://127.0.0.1:9200
    steps:
      - uses: actions/checkout@v5
        with:
          # The upgrade check builds the released commit.
          fetch-depth: 0
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - uses: Swatinem/rust-cache@v2
      # This installs the linters and the browser, if the image lacks them.
      - run: .ci/run
