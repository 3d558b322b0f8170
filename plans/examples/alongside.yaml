# Chat while a batch job fills the server. Fewer slots suit neither lane alike, so each has its own gate.
# It needs no GPU, and takes about 15 s.
version: 1
name: alongside
vars: {slots: 16}
server:
  command: ${orchestrator} sim --port ${port} --ttft 20ms --token-gap 4ms --slowdown 10% --slots ${slots}
arms:
  - {name: roomy}
  - {name: tight, vars: {slots: 4}}
canary: false
blocks: 2
lanes:
  - name: chat
    workload: {use: synthetic, with: {prompt_tokens: 128, output_tokens: 16}}
    rate: 20
    requests: 16
    slo: {ttft: 150ms, attainment: 90%}
    primary_metric: ttft
  - name: batch
    alongside: chat
    workload: {use: synthetic, with: {prompt_tokens: 2048, output_tokens: 64}}
    concurrency: 6
    requests: 6
    primary_metric: output_tps
gates:
  - {lane: chat, metric: ttft, max_regression: 10%}
  - {lane: batch, metric: output_tps, max_regression: 50%}
