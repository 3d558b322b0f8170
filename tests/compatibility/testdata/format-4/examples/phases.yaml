# The client's figures beside the server's own: queue, prefill and decode time, preemptions and speculation.
version: 1
name: phases
vars:
  model: Qwen/Qwen3-8B
  server: [vllm, serve, "${model}", --host, 127.0.0.1, --port, "${port}"]
  max_tokens: 512
  cases: 6
  depths: [2048, 16384]
  levels: [1, 2, 4, 8]
arms:
  - {name: server, command: "${server}"}
server: {request: {temperature: 0}}
lanes:
  - name: single
    workload: {use: corpus, with: {max_tokens: "${max_tokens}"}}
    sweep: {categories: [chat, code, file_edit, json, math, prose, reasoning, summarization]}
    warmup: 1
    requests: ${cases}
    primary_metric: decode_tps
  - name: prefill
    workload: {use: synthetic, with: {output_tokens: 1}}
    sweep: {prompt_tokens: "${depths}"}
    warmup: 1
    requests: ${cases}
    primary_metric: prefill_tps
  - name: concurrent
    workload: {use: corpus, with: {max_tokens: "${max_tokens}", ignore_eos: true}}
    concurrency: ${levels}
    warmup: {per_stream: 1}
    requests: {per_stream: "${cases}"}
    primary_metric: output_tps
