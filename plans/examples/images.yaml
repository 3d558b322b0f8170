# Two tags of an image. The build pulls each before any launch is timed, and notes its id, so that every launch on a
# host runs the same image even if the tag moves.
#   orchestrator submit images.yaml --set 'tags=[v0.36.0, nightly]'
version: 1
name: images
vars:
  image: vllm/vllm-openai
  tags: [v0.35.0, v0.36.0]     # the first is the baseline
  tag: null
  model: Qwen/Qwen3-8B
arms:
  - {name: vllm, matrix: {tag: "${tags}"}}
server:
  build: [sh, -ec, "docker pull ${image}:${tag}; docker image inspect --format '{{.Id}}' ${image}:${tag} > id"]
  command:
    - sh
    - -c
    - >-
      exec docker run --name bench-${launch_id} --gpus '"device=${gpus}"' --ipc host -p 127.0.0.1:${port}:8000
      -v models:/root/.cache/huggingface "$(cat '${build}/id')" ${model}
  teardown: docker rm --force bench-${launch_id}
placement: {gpus: 1}
discard_first_launch: true     # the first launch downloads the model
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
