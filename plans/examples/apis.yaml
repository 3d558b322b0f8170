# The same prompts through the chat, Messages and Responses APIs. It needs no GPU until you set server to an engine.
version: 1
name: apis
vars:
  server: ["${orchestrator}", sim, --port, "${port}", --token-gap, 2ms, --prefix-cache]
  output_tokens: 64
arms:
  - {name: server, command: "${server}"}
lanes:
  - &chat
    name: chat
    workload: {use: synthetic, with: {prompt_tokens: 512, shared_prefix_tokens: 256, output_tokens: "${output_tokens}"}}
    concurrency: 4
    requests: 16
  - {<<: *chat, name: messages, endpoint: messages}
  - {<<: *chat, name: responses, endpoint: responses}
