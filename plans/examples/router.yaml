# Two routing policies in front of two servers. An arm is a script here, and all that it starts is stopped with it.
version: 1
name: router
vars: {model: Qwen/Qwen3-8B, python: python3, gpus_needed: 2, blocks: 4, requests: 256}
arms:
  - {name: round-robin, env: {POLICY: round_robin}}
  - {name: cache-aware, env: {POLICY: cache_aware}}
server:
  command: [bash, "${files}/router.sh", "${port}", "${port.first}", "${port.second}", "${port.router_metrics}"]
  env: {MODEL: "${model}", PYTHON: "${python}"}
  # Workers join the router after it has begun to answer.
  before_phase:
    - sh
    - -c
    - until curl --silent http://127.0.0.1:${port}/readiness | grep --quiet '"healthy_workers":2'; do sleep 1; done
  engine: sglang
  model: ${model}
  metrics: ["http://127.0.0.1:${port.first}/metrics", "http://127.0.0.1:${port.second}/metrics"]
files: [router.sh]
placement: {gpus: "${gpus_needed}"}
blocks: ${blocks}
lanes:
  - name: shared
    workload: {use: synthetic, with: {prompt_tokens: 4096, shared_prefix_tokens: 3584, prefixes: 16, output_tokens: 64}}
    rate: 8
    requests: ${requests}
    primary_metric: ttft
gates:
  - {metric: ttft, max_regression: 5%}
