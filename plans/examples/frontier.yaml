# Which of three simulated servers yields most while each user gets 150, 220 or 300 tokens/s. Needs no GPU and no model.
# The one that is quickest for a lone user wins at the high speed, and the one that batches best at the low one.
version: 1
name: frontier
vars: {gap: 2ms, slowdown: 20%}
server:
  command: >-
    ${orchestrator} sim --port ${port} --ttft ${gap} --token-gap ${gap} --slowdown ${slowdown} --slots 32
    --launch-noise 0.5% --request-noise 1%
arms:
  - {name: default}
  - {name: quick, vars: {gap: 1ms, slowdown: 45%}}
  - {name: batched, vars: {gap: 2.5ms, slowdown: 8%}}
placement: {gpus: 0}
canary: false
blocks: 2
lanes:
  - name: chat
    workload: {use: synthetic, with: {prompt_tokens: 128, output_tokens: 12}}
    frontier: [150, 220, 300]
    requests: {per_stream: 4}   # the least, to be quick; leave it out for a real server
