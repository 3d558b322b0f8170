# Replays recorded agent sessions on two simulated servers. Needs no GPU and no model.
version: 1
name: session-trace
vars:
  server: ["${orchestrator}", sim, --port, "${port}", --prefill-per-token, 40us, --token-gap, 2ms, --request-noise, 2%]
arms:
  - {name: no-cache, command: "${server}"}
  - {name: cache, command: "${server} --prefix-cache"}
placement: {gpus: 0}
blocks: {min: 2, max: 4}
lanes:
  - name: replay
    workload:
      use: trace
      # WEKA session trees. Mooncake sessions and OpenTelemetry spans are read too, as is a folder of files.
      with: {path: session-trace.jsonl, speed: 50, max_think_time: 100ms}
    concurrency: 2
    warmup: 1
    primary_metric: ttft
gates:
  - {metric: ttft, max_regression: 3%}
