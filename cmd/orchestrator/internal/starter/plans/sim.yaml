# Two simulated servers, the second with a fifth less time between tokens. Needs no GPU and no model.
version: 1
name: quickstart
arms:
  - name: before
    command: ${orchestrator} sim --port ${port} --token-gap 5ms --launch-noise 1% --request-noise 3%
  - name: after
    command: ${orchestrator} sim --port ${port} --token-gap 4ms --launch-noise 1% --request-noise 3%
server:
  request: {temperature: 0}
placement: {gpus: 0}
blocks: {min: 2, max: 6}       # stop once the gates are decided
lanes:
  - name: chat
    workload: {use: synthetic, with: {prompt_tokens: 256, output_tokens: 24}}
    concurrency: [1, 4]
    requests: {per_stream: 3}
    warmup: 1
    equal: [output, work]
    primary_metric: tpot
  - name: shared-prefix
    workload: {use: synthetic, with: {prompt_tokens: 256, shared_prefix_tokens: 192, output_tokens: 8}}
    requests: 3
    primary_metric: tpot
gates:
  - {lane: chat, metric: tpot, max_regression: 3%}
