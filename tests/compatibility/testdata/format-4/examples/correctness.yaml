# Eager against graph mode, with answers checked. Right answers may differ in length, so equal output is not asked for.
version: 1
name: correctness
vars:
  model: Qwen/Qwen3-8B
  server: [vllm, serve, "${model}", --host, 127.0.0.1, --port, "${port}", --enable-prompt-tokens-details]
  eager: [--enforce-eager]
  short: 256
  depths: [8192, 32768]
  max_tokens: 2048
  cases: 8
  blocks: 2
arms:
  - {name: eager, command: "${server} ${eager}"}
  - {name: graph, command: "${server}"}
server: {request: {temperature: 0}}
blocks: ${blocks}
lanes:
  - name: short
    workload: {use: needle, with: {prompt_tokens: "${short}", max_tokens: "${max_tokens}"}}
    warmup: 1
    requests: ${cases}
    primary_metric: tpot
  - name: long
    workload: {use: needle, with: {max_tokens: "${max_tokens}"}}
    sweep: {prompt_tokens: "${depths}"}
    cache: replay
    requests: ${cases}
    primary_metric: ttft
gates:
  - {metric: pass_rate, max_regression: 10%}
