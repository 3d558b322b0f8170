# One server in three suites: decode with a completion check, prefill by depth, and concurrency in rounds.
version: 1
name: appliance
vars:
  model: Qwen/Qwen3-8B
  server: [vllm, serve, "${model}", --host, 127.0.0.1, --port, "${port}", --enable-prompt-tokens-details]
  decode_tokens: 32768
  depths: [8192, 16384, 32768]     # the model has room for 40,960 tokens
  round_tokens: 512
  repeats: 3
arms:
  - {name: server, command: "${server}"}
server: {request: {temperature: 0}, request_timeout: 30m}
lanes:
  - name: decode
    workload: {use: corpus, with: {max_tokens: "${decode_tokens}"}}
    sweep: {categories: [code, prose, json]}
    requests: ${repeats}
    expect: complete
    primary_metric: decode_tps
  - name: prefill
    workload: {use: synthetic, with: {output_tokens: 1, as_token_ids: true}}
    sweep: {prompt_tokens: "${depths}"}
    endpoint: completions
    cache: replay
    requests: ${repeats}
    primary_metric: prefill_tps
  - name: rounds
    workload: {use: corpus, with: {categories: prose, max_tokens: "${round_tokens}", ignore_eos: true}}
    concurrency: [1, 2, 4]
    rounds: ${repeats}
    primary_metric: output_tps
