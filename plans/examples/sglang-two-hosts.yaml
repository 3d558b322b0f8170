# One model over two hosts of eight GPUs, in SGLang: tensor parallel over all, or a pipeline stage on each?
version: 1
name: sglang-two-hosts
vars: {model: Qwen/Qwen3-235B-A22B, per_host: 8, tp: 16, pp: 1}
server:
  ready_timeout: 45m
  roles:
    model:
      serves: true
      nodes: 2
      gpus: ${per_host}
      command: >-
        python3 -m sglang.launch_server --model-path ${model} --tp-size ${tp} --pp-size ${pp}
        --nnodes ${nodes} --node-rank ${rank} --dist-init-addr ${leader.host}:${leader.port.init}
        --host ${host} --port ${port} --nccl-port ${port.nccl} --enable-metrics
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
