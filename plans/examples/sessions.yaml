# What does a prefix cache give agent sessions? Two simulated servers; needs no GPU and no model.
version: 1
name: sessions
vars:
  server: ["${orchestrator}", sim, --port, "${port}", --prefill-per-token, 20us, --token-gap, 2ms, --request-noise, 2%]
arms:
  - {name: no-cache, command: "${server}"}
  - {name: cache, command: "${server} --prefix-cache"}
placement: {gpus: 0}
blocks: {min: 2, max: 4}
lanes:
  - name: agents
    workload:
      use: sessions
      with:
        turns: {min: 3, max: 5}
        system_tokens: 2000
        prompt_tokens: 200
        growth_tokens: {mean: 400, stddev: 300, distribution: lognormal}
        output_tokens: 16
        think_time: {min: 20ms, max: 80ms}
        subagents: [0, 2]
        subagent_turns: 2
    session_header: X-Session-ID   # lets a router keep a session on one worker
    concurrency: 4                 # sessions at once
    requests: 8                    # sessions in all
    warmup: 1
    primary_metric: ttft
gates:
  - {metric: ttft, max_regression: 3%}
