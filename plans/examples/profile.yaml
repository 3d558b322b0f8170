# A trace from vLLM's PyTorch profiler for each arm, covering only the measured requests. One of each is enough:
#   orchestrator submit profile.yaml --smoke --out results     # the traces are in results/artifacts
version: 1
name: profile
vars:
  model: Qwen/Qwen3-8B
  server: [vllm, serve, "${model}", --host, 127.0.0.1, --port, "${port}",
           --profiler-config.profiler, torch, --profiler-config.torch_profiler_dir, "${files}/traces/${launch_id}"]
  post: [curl, --silent, --show-error, --fail, -X, POST]
  output_tokens: 16
arms:
  - {name: graphs, command: "${server}"}
  - {name: eager, command: "${server} --enforce-eager"}
server:
  before_phase: ${post} http://127.0.0.1:${port}/start_profile
  after_phase: ${post} http://127.0.0.1:${port}/stop_profile     # returns once the trace is written
  artifacts: ${files}/traces/${launch_id}/*
diagnostic_only: true     # the profiler slows the server
blocks: 1
lanes:
  - name: chat
    workload: {use: synthetic, with: {prompt_tokens: 512, output_tokens: "${output_tokens}"}}
    concurrency: 4
    requests: 4     # traces grow quickly
    warmup: 4
