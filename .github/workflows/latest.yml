name: latest
# A user's `pip install` ignores constraints.txt, and so gets libraries that `make test` never sees.
on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:
permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install .
      - run: fedbench check ci
      # That board has only generated graphs, so it never meets a download or PyG.
      - run: fedbench run --methods fedavg --datasets cora --backbone selfgcn,gat --seeds 1
