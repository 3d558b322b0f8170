# Two prefill workers and one for decode, or one and two? SGLang behind sglang-router.
version: 1
name: sglang-disaggregated
vars:
  model: Qwen/Qwen3-8B
  tp: 1
  streams: 32
  output_tokens: 256
  blocks: 4
  server: [python3, -m, sglang.launch_server, --model-path, "${model}", --tp-size, "${tp}", --host, "${host}",
    --port, "${port}", --nccl-port, "${port.nccl}", --enable-metrics]
server:
  roles:
    prefill:
      gpus: ${tp}
      command: ${server} --disaggregation-mode prefill --disaggregation-bootstrap-port ${port.boot}
    decode:
      gpus: ${tp}
      command: ${server} --disaggregation-mode decode
    router:
      serves: true
      after: [prefill, decode]
      command: >-
        python3 -m sglang_router.launch_router --pd-disaggregation
        ${each prefill --prefill {url} {port.boot}} ${each decode --decode {url}}
        --host ${host} --port ${port} --prometheus-host ${host} --prometheus-port ${port.metrics}
      ready:
        page: /workers
        counts: {stats.prefill_count: "${prefill.replicas}", stats.decode_count: "${decode.replicas}"}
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
