# Two GPUs against four, on one agent that owns four. Which makes the cheaper tokens, and is it still fast enough?
version: 1
name: tensor-parallel
vars:
  model: Qwen/Qwen3-32B
  server: [vllm, serve, "${model}", --host, 127.0.0.1, --port, "${port}"]
  more: 4
  fewer: 2
  streams: 64
  output_tokens: 256
  blocks: 2
arms:
  - {name: wide, gpus: "${more}", cost_per_hour: 12, command: "${server} --tensor-parallel-size ${more}"}
  - {name: narrow, gpus: "${fewer}", cost_per_hour: 6, command: "${server} --tensor-parallel-size ${fewer}"}
blocks: ${blocks}
lanes:
  - name: busy
    workload: {use: synthetic, with: {prompt_tokens: 1024, output_tokens: "${output_tokens}"}}
    concurrency: ${streams}
    warmup: {per_stream: 1}
    primary_metric: cost_per_mtok
gates:
  - {metric: cost_per_mtok, max_regression: 0%}
  - {metric: tpot, max: 50ms}
  - {metric: ttft, max: 2s}
  - {metric: e2e, max: 15s}
