# The highest arrival rate at which a server still meets its objective.
version: 1
name: capacity
vars:
  model: Qwen/Qwen3-8B
  server: [vllm, serve, "${model}", --host, 127.0.0.1, --port, "${port}"]
  rates: [2, 4, 8, 16]
  duration: 2m
arms:
  - {name: server, command: "${server}"}
lanes:
  - name: open
    workload: {use: synthetic, with: {prompt_tokens: {min: 256, max: 2048}, output_tokens: {mean: 128, stddev: 32}}}
    rate: ${rates}
    duration: ${duration}
    warmup: 8
    slo: {ttft: 500ms, tpot: 50ms, attainment: 99%}
    primary_metric: goodput
