# orchestrator submit plans/examples/nightly.yaml --set ttft=40ms --label night=1, and again each night
# orchestrator history nightly --confirm
# The baseline is pinned. In the other arm, ttft stands for the night's commit.
version: 1
name: nightly
vars: {ttft: 40ms}
server:
  command: ${orchestrator} sim --port ${port} --ttft ${ttft} --launch-noise 1%
arms:
  - {name: release, vars: {ttft: 40ms}}
  - {name: tonight}
blocks: 1
placement: {gpus: 0}
lanes:
  - name: chat
    workload: {use: synthetic, with: {prompt_tokens: 64, output_tokens: 4}}
    requests: 8
    primary_metric: ttft
