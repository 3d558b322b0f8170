# How many embeddings a second a server gives as the load grows.
version: 1
name: embeddings
vars:
  model: Qwen/Qwen3-Embedding-0.6B
  server: [vllm, serve, "${model}", --host, 127.0.0.1, --port, "${port}"]
arms:
  - {name: server, command: "${server}"}
lanes:
  - name: embed
    workload: {use: synthetic, with: {prompt_tokens: {min: 64, max: 512}}}
    endpoint: embeddings
    concurrency: [1, 16, 64]
    requests: {per_stream: 20}
    primary_metric: request_rate
