# One model over two hosts of eight GPUs, in vLLM: tensor parallel over all, or a pipeline stage on each?
version: 1
name: vllm-two-hosts
vars:
  model: Qwen/Qwen3-235B-A22B
  per_host: 8
  tp: 16
  pp: 1
  server: [vllm, serve, "${model}", --tensor-parallel-size, "${tp}", --pipeline-parallel-size, "${pp}",
    --enable-expert-parallel, --nnodes, "${nodes}", --node-rank, "${rank}", --master-addr, "${leader.host}",
    --master-port, "${leader.port.init}"]
server:
  ready_timeout: 45m
  roles:
    model:
      serves: true
      nodes: 2
      gpus: ${per_host}
      command: ${server} --host ${host} --port ${port}
      follower_command: ${server} --headless
      env: {VLLM_HOST_IP: "${host}"}
arms:
  - {name: tensor}
  - {name: pipeline, vars: {tp: 8, pp: 2}}
placement: {client: apart}
lanes:
  - name: busy
    workload: {use: synthetic, with: {prompt_tokens: 1024, output_tokens: 256}}
    concurrency: 64
    warmup: {per_stream: 1}
    primary_metric: output_tps
gates:
  - {metric: tpot, max_regression: 10%}
