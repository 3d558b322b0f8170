version: 1
seed: 1
vars:
  sim: [orchestrator, sim, --port, "${port}", --seed, 1, --reasoning-tokens, 2, --draft-acceptance, 50%, --prefix-cache]
arms:
  - {name: a, command: "${sim} --answer 4 --ttft 30ms --token-gap 15ms"}
  - {name: b, command: "${sim} --answer 4 --ttft 10ms --token-gap 5ms"}
server: {env: {MODE: test}, setup: "true", metadata: {commit: abc}, request: {temperature: 0}}
blocks_per_agent: 1
discard_first_launch: true
accept: [held_back_output]
lanes:
  - {name: talk, workload: {use: dataset, with: {path: talk.jsonl}}, concurrency: 1, equal: [output]}
  - name: open
    workload: {use: synthetic, with: {prompt_tokens: 32, output_tokens: 4}}
    rate: 50
    requests: 2
    slo: {ttft: 25ms}
gates:
  - {lane: talk, metric: ttft, max_regression: 50%}
  - {lane: talk, metric: e2e, max: 1h, by: rack}
