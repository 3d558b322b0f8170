# Two routing policies of vllm-router, before replicas of vLLM.
version: 1
name: vllm-router
vars: {model: Qwen/Qwen3-8B, workers: 2, tp: 1, policy: round_robin, blocks: 4, requests: 256}
server:
  roles:
    worker:
      replicas: ${workers}
      gpus: ${tp}
      command: >-
        vllm serve ${model} --tensor-parallel-size ${tp} --host ${host} --port ${port} --enable-prompt-tokens-details
      # vLLM looks for free ports upwards from this one, and replicas on one host would race for them.
      env: {VLLM_PORT: "${port.internal}"}
      ports: {port.internal: 50}
    router:
      serves: true
      # This router counts workers that are still loading as healthy, so each worker's own /health decides.
      after: worker
      command: >-
        vllm-router --policy ${policy} --worker-urls ${worker.urls}
        --host ${host} --port ${port} --prometheus-host ${host} --prometheus-port ${port.metrics}
arms:
  - {name: round-robin}
  - {name: cache-aware, vars: {policy: cache_aware}}
blocks: ${blocks}
lanes:
  - name: shared
    workload: {use: synthetic, with: {prompt_tokens: 4096, shared_prefix_tokens: 3584, prefixes: 16, output_tokens: 64}}
    rate: 8
    requests: ${requests}
    primary_metric: ttft
gates:
  - {metric: ttft, max_regression: 5%}
