# How many requests a second each of two settings can take within an objective. No range has to be guessed.
version: 1
name: search
vars:
  model: Qwen/Qwen3-8B
  sequences: 64
server:
  command: [vllm, serve, "${model}", --host, 127.0.0.1, --port, "${port}", --max-num-seqs, "${sequences}"]
arms:
  - {name: seqs-64}
  - {name: seqs-128, vars: {sequences: 128}}
blocks: {min: 2, max: 6}
lanes:
  - name: serve
    workload: {use: synthetic, with: {prompt_tokens: {min: 256, max: 2048}, output_tokens: {mean: 128, stddev: 32}}}
    rate: search
    warmup: 8
    slo: {ttft: 2s, tpot: 50ms, attainment: 99%}
gates:
  - {metric: capacity, max_regression: 5%}
