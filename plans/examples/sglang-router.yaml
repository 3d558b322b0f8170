# Two routing policies of sglang-router, before replicas of SGLang.
version: 1
name: sglang-router
vars: {model: Qwen/Qwen3-8B, workers: 2, tp: 1, policy: round_robin, blocks: 4, requests: 256}
server:
  roles:
    worker:
      replicas: ${workers}
      gpus: ${tp}
      command: >-
        python3 -m sglang.launch_server --model-path ${model} --tp-size ${tp} --host ${host} --port ${port}
        --nccl-port ${port.nccl} --enable-metrics --enable-cache-report
    router:
      serves: true
      after: worker
      command: >-
        python3 -m sglang_router.launch_router --policy ${policy} --worker-urls ${worker.urls}
        --host ${host} --port ${port} --prometheus-host ${host} --prometheus-port ${port.metrics}
      # Workers join this router after it has begun to answer.
      ready: {page: /readiness, counts: {healthy_workers: "${worker.replicas}"}}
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
