# The first arm is the baseline. Put your change in the second.
version: 1
name: llamacpp-change
vars:
  model: {{text (or . "model.gguf")}}
arms:
  - name: baseline
    command: llama-server -m ${model} --host 127.0.0.1 --port ${port} --metrics -np 4 -c 8192
  - name: candidate
    command: llama-server -m ${model} --host 127.0.0.1 --port ${port} --metrics -np 4 -c 8192 -ub 16
server:
  request: {temperature: 0}    # so that the arms' answers can be compared
blocks: {min: 2, max: 8}       # stop once the gates are decided
lanes:
  - name: chat
    workload: {use: synthetic, with: {prompt_tokens: 256, output_tokens: 32}}
    concurrency: [1, 4]
    requests: {per_stream: 4}
    warmup: {per_stream: 1}
    primary_metric: tpot
  - name: shared-prefix        # shows a change that breaks the prompt cache
    workload: {use: synthetic, with: {prompt_tokens: 256, shared_prefix_tokens: 192, output_tokens: 32}}
    requests: 8
    primary_metric: ttft
gates:
  # `orchestrator submit --aa` shows your rig's noise, and `validate --noise` the limits that it can decide.
  - {metric: tpot, max_regression: 10%}
  - {metric: ttft, max_regression: 10%}
