# The first arm is the baseline. Put your change in the second.
version: 1
name: sglang-change
vars:
  model: {{text (or . "Qwen/Qwen3-8B")}}
arms:
  - name: baseline
    command: python3 -m sglang.launch_server --model-path ${model} --host 127.0.0.1 --port ${port} --enable-metrics --enable-cache-report
  - name: candidate
    command: python3 -m sglang.launch_server --model-path ${model} --host 127.0.0.1 --port ${port} --enable-metrics --enable-cache-report --disable-overlap-schedule
server:
  request: {temperature: 0}    # so that the arms' answers can be compared
blocks: {min: 2, max: 8}       # stop once the gates are decided
discard_first_launch: true     # the first launch fills disk and compile caches
lanes:
  - name: chat
    workload: {use: synthetic, with: {prompt_tokens: 1024, output_tokens: 128}}
    concurrency: [1, 16]
    requests: {per_stream: 8}
    warmup: {per_stream: 1}
    primary_metric: tpot
  - name: shared-prefix        # shows a change that breaks the prefix cache
    workload: {use: synthetic, with: {prompt_tokens: 1024, shared_prefix_tokens: 896, output_tokens: 128}}
    concurrency: 4
    requests: {per_stream: 8}
    primary_metric: ttft
gates:
  # `orchestrator submit --aa` shows your rig's noise, and `validate --noise` the limits that it can decide.
  - {metric: tpot, max_regression: 3%}
  - {metric: ttft, max_regression: 10%}
