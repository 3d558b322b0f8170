# What the size of an image adds to the time to the first token.
version: 1
name: vision
vars:
  model: Qwen/Qwen2.5-VL-7B-Instruct
  server: [vllm, serve, "${model}", --host, 127.0.0.1, --port, "${port}"]
arms:
  - {name: server, command: "${server}"}
lanes:
  - name: small
    workload: {use: synthetic, with: {prompt_tokens: 64, images: {count: 1, width: 448, height: 448}}}
    primary_metric: ttft
  - name: large
    workload: {use: synthetic, with: {prompt_tokens: 64, images: {count: 1, width: 1344, height: 896}}}
    primary_metric: ttft
