# orchestrator tune plans/examples/tune.yaml
# Twelve ways to run the simulator. It refuses a ttft of "soon", so three of them crash.
version: 1
name: sim-flags
vars: {ttft: 40ms, gap: 6ms}
server:
  command: ${orchestrator} sim --port ${port} --ttft ${ttft} --token-gap ${gap} --launch-noise 2%
arms:
  - name: default
  - name: grid
    matrix: {ttft: [10ms, 25ms, 60ms, soon], gap: [2ms, 4ms, 8ms]}
placement: {gpus: 0}
lanes:
  - name: chat
    workload: {use: synthetic, with: {prompt_tokens: 64, output_tokens: 16}}
    requests: 8
    concurrency: 4
    primary_metric: e2e
