# Two prefill workers and one for decode, or one and two? vLLM with NIXL, behind vllm-router.
version: 1
name: vllm-disaggregated
vars:
  model: Qwen/Qwen3-8B
  tp: 1
  streams: 32
  output_tokens: 256
  blocks: 4
  server: [vllm, serve, "${model}", --tensor-parallel-size, "${tp}", --host, "${host}", --port, "${port}"]
server:
  roles:
    # With the policy recompute, decode would redo the prefill of a failed transfer, and hide a broken fabric.
    prefill:
      gpus: ${tp}
      command: >-
        ${server} --kv-transfer-config
        '{"kv_connector": "NixlConnector", "kv_role": "kv_producer", "kv_load_failure_policy": "fail"}'
      env: &nixl
        VLLM_NIXL_SIDE_CHANNEL_HOST: ${host}
        VLLM_NIXL_SIDE_CHANNEL_PORT: ${port.nixl}
        VLLM_PORT: ${port.internal}
      ports: {port.internal: 50}
    decode:
      gpus: ${tp}
      command: >-
        ${server} --kv-transfer-config
        '{"kv_connector": "NixlConnector", "kv_role": "kv_consumer", "kv_load_failure_policy": "fail"}'
      env: *nixl
      ports: {port.internal: 50}
    router:
      serves: true
      after: [prefill, decode]
      command: >-
        vllm-router --vllm-pd-disaggregation ${each prefill --prefill {url}} ${each decode --decode {url}}
        --host ${host} --port ${port} --prometheus-host ${host} --prometheus-port ${port.metrics}
arms:
  - {name: 2p1d, roles: {prefill: {replicas: 2}}}
  - {name: 1p2d, roles: {decode: {replicas: 2}}}
blocks: ${blocks}
lanes:
  - name: long-prompts
    workload: {use: synthetic, with: {prompt_tokens: 4096, output_tokens: "${output_tokens}"}}
    concurrency: ${streams}
    warmup: {per_stream: 1}
    primary_metric: output_tps
gates:
  - {metric: ttft, max_regression: 10%}
  - {metric: tpot, max_regression: 10%}
