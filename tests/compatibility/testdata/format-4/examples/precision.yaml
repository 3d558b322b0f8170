# How large is the gain, to within two points? There is no gate, so it stops on the interval's width alone.
version: 1
name: precision
arms:
  - name: before
    command: ${orchestrator} sim --port ${port} --token-gap 5ms --launch-noise 1%
  - name: after
    command: ${orchestrator} sim --port ${port} --token-gap 4ms --launch-noise 1%
placement: {gpus: 0}
blocks: {min: 2, max: 12, precision: 2%}
lanes:
  - name: chat
    workload: {use: synthetic, with: {prompt_tokens: 256, output_tokens: 24}}
    requests: 4
    warmup: 1
    primary_metric: tpot
