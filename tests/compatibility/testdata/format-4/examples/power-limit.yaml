# What a lower power limit costs in speed and saves in energy. The agent's user must be allowed to set the limit.
# Without persistence mode, the driver forgets a limit before the server starts. So setup turns it on, and it stays on.
version: 1
name: power-limit
vars:
  model: Qwen/Qwen3-8B
  server: [vllm, serve, "${model}", --host, 127.0.0.1, --port, "${port}"]
  full: 700
  reduced: 450
  duration: 1m
  blocks: 4
arms:
  - {name: full, setup: [sh, -c, "nvidia-smi -i ${gpus} -pm 1 && nvidia-smi -i ${gpus} -pl ${full}"]}
  - {name: reduced, setup: [sh, -c, "nvidia-smi -i ${gpus} -pm 1 && nvidia-smi -i ${gpus} -pl ${reduced}"]}
server:
  command: ${server}
  teardown: nvidia-smi -i ${gpus} -pl ${full}
placement: {gpus: 1}
blocks: ${blocks}
lanes:
  - name: busy
    workload: {use: synthetic, with: {prompt_tokens: 1024, output_tokens: 256}}
    concurrency: 32
    warmup: {per_stream: 1}
    duration: ${duration}
    primary_metric: joules_per_token
gates:
  - {metric: output_tps, max_regression: 10%}
