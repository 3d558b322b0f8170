# Cached prompts answered with one token. Every request must do the same work, down to the server's counters.
version: 1
name: protected-abba
vars:
  model: Qwen/Qwen3-8B
  server: [vllm, serve, "${model}", --host, 127.0.0.1, --port, "${port}", --enable-prompt-tokens-details]
  change: [--no-async-scheduling]
  prompt_tokens: 7700
  cases: 12
  blocks: 1
arms:
  - {name: baseline, command: "${server}"}
  - {name: candidate, command: "${server} ${change}"}
server: {request: {temperature: 0}}
blocks: ${blocks}
diagnostic_only: true
lanes:
  - name: small
    workload: {use: synthetic, with: {prompt_tokens: "${prompt_tokens}", output_tokens: 1}}
    warmup: 3
    requests: ${cases}
    cache: warm
    iterations: 2
    token_ids: true
    scrape: request
    equal: [output, work]
    primary_metric: e2e
gates:
  - {max_regression: 3%}
