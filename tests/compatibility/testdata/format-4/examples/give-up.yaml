# A change that costs about as much as its gate allows, on noisy servers. Twelve blocks are unlikely to decide that,
# so it usually gives up sooner, and prints the `extend` command that would go on.
version: 1
name: give-up
arms:
  - name: before
    command: ${orchestrator} sim --port ${port} --token-gap 5ms --launch-noise 8%
  - name: after
    command: ${orchestrator} sim --port ${port} --token-gap 5.15ms --launch-noise 8%
placement: {gpus: 0}
blocks: {min: 2, max: 12, give_up: true}
lanes:
  - name: chat
    workload: {use: synthetic, with: {prompt_tokens: 256, output_tokens: 24}}
    requests: 4
    warmup: 1
    primary_metric: tpot
gates:
  - {metric: tpot, max_regression: 3%}
