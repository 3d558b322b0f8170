# Two versions of an engine, in containers. A container outlives the command that started it, so teardown removes it.
version: 1
name: containers
vars:
  model: Qwen/Qwen3-8B
  run: [docker, run, --name, "bench-${launch_id}", --gpus, '"device=${gpus}"', --ipc, host,
        -p, "127.0.0.1:${port}:8000", -v, "models:/root/.cache/huggingface", -e, HF_TOKEN]
arms:
  - name: old
    command: ${run} vllm/vllm-openai:v0.35.0 ${model}
  - name: new
    command: ${run} vllm/vllm-openai:v0.36.0 ${model}
server:
  env: {HF_TOKEN: "${secret:HF_TOKEN}"}
  teardown: docker rm --force bench-${launch_id}
placement: {gpus: 1}
discard_first_launch: true     # the first launch pulls the image and the model
blocks: {min: 2, max: 8}
lanes:
  - name: chat
    workload: {use: synthetic, with: {prompt_tokens: 1024, output_tokens: 128}}
    concurrency: [1, 16]
    requests: {per_stream: 8}
    warmup: {per_stream: 1}
    primary_metric: tpot
gates:
  - {max_regression: 3%}
