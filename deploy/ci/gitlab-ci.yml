benchmark:
  tags: [gpu]   # a runner with git, Go and Python 3
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  interruptible: true
  variables:
    GIT_DEPTH: "0"   # the plan checks out the base too
    PLAN: bench/plan.yaml
    BENCHMARK_SOURCE: https://github.com/orchestrator/orchestrator
    BENCHMARK_VERSION: main
  script:
    - rm -rf .orchestrator benchmark-results
    - git clone --quiet --depth 1 --branch "$BENCHMARK_VERSION" "$BENCHMARK_SOURCE" .orchestrator
    - python3 .orchestrator/deploy/ci/gitlab.py begin "$PLAN" benchmark-results
    - CGO_ENABLED=0 go build -C .orchestrator -trimpath ./cmd/orchestrator
    - env -u BENCHMARK_NOTE_TOKEN .orchestrator/orchestrator submit "$PLAN" --out benchmark-results
      --set repo="$CI_PROJECT_DIR" --set base="$CI_MERGE_REQUEST_DIFF_BASE_SHA" --set head="$CI_COMMIT_SHA"
  after_script:
    - python3 .orchestrator/deploy/ci/gitlab.py finish "$PLAN" benchmark-results
  artifacts:
    when: always
    paths: [benchmark-results]
    reports: {junit: benchmark-results/junit.xml}
