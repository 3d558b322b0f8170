# One simulated worker against two, which take the requests in turn. It needs no GPU, and takes a few seconds.
version: 1
name: replicas
vars: {workers: 1}
server:
  roles:
    worker:
      serves: true
      replicas: ${workers}
      command: ${orchestrator} sim --port ${port} --host ${host} --slots 1 --ttft 10ms --token-gap 2ms
arms:
  - {name: one}
  - {name: two, vars: {workers: 2}}
canary: false
blocks: 2
lanes:
  - name: busy
    workload: {use: synthetic, with: {prompt_tokens: 128, output_tokens: 8}}
    concurrency: 4
    requests: 16
gates:
  - {metric: e2e, max_regression: 0%}
