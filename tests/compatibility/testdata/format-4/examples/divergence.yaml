# A quantised model against the original. Is it faster, and does it still say the same?
version: 1
name: divergence
vars:
  server: [llama-server, --port, "${port}"]
  original: model-f16.gguf
  quantised: model-q8_0.gguf
  prompt_tokens: 256
  requests: 32
arms:
  - {name: original, command: "${server} -m ${original} --alias model"}
  - {name: quantised, command: "${server} -m ${quantised} --alias model"}
blocks: {min: 3, max: 8}
lanes:
  - name: speed
    workload: {use: synthetic, with: {prompt_tokens: "${prompt_tokens}", output_tokens: 64}}
    requests: ${requests}
    primary_metric: tpot
  - name: same
    workload: {use: corpus, with: {ignore_eos: true}}
    divergence: true
gates:
  - {lane: same, metric: kl, max: 0.01}
  - {lane: same, metric: same_output, min: 50%, severity: warn}
