name: benchmark
on: pull_request
permissions: {contents: read, pull-requests: write}
concurrency: {group: "benchmark-${{ github.ref }}", cancel-in-progress: true}
jobs:
  benchmark:
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v5
        with: {fetch-depth: 0}
      - id: benchmark
        uses: orchestrator/orchestrator@main
        with:
          plan: bench/plan.yaml
          set: |
            repo=${{ github.workspace }}
            base=${{ github.event.pull_request.base.sha }}
            head=${{ github.sha }}
      - if: always()
        uses: actions/upload-artifact@v4
        with: {name: benchmark, path: "${{ steps.benchmark.outputs.results }}"}
