# One vLLM worker over two hosts of eight GPUs, behind Dynamo: tensor parallel over all, or a pipeline stage on each?
version: 1
name: dynamo-two-hosts
vars:
  model: Qwen/Qwen3-235B-A22B
  per_host: 8
  tp: 16
  pp: 1
  server: [python3, -m, dynamo.vllm, --model, "${model}", --served-model-name, served, --tensor-parallel-size, "${tp}",
    --pipeline-parallel-size, "${pp}", --enable-expert-parallel, --nnodes, "${nodes}", --node-rank, "${rank}",
    --master-addr, "${leader.host}", --master-port, "${leader.port.init}"]
server:
  ready_timeout: 45m
  env:
    ETCD_ENDPOINTS: ${etcd.urls}
    DYN_TCP_RPC_HOST: ${host}
    DYN_TCP_RESPONSE_STREAM_HOST: ${host}
    DYN_EVENT_PLANE_HOST: ${host}
    DYN_SYSTEM_HOST: ${host}
  roles:
    etcd:
      command: >-
        etcd --data-dir ${scratch}/etcd --listen-client-urls ${url} --advertise-client-urls ${url}
        --listen-peer-urls http://127.0.0.1:${port.peer}
    worker:
      nodes: 2
      gpus: ${per_host}
      after: etcd
      command: ${server}
      follower_command: ${server} --headless
      env: {DYN_SYSTEM_PORT: "${port}", VLLM_HOST_IP: "${host}"}
      # The frontend counts the workers that have registered.
      ready: none
    frontend:
      serves: true
      after: etcd
      command: python3 -m dynamo.frontend --http-host ${host} --http-port ${port}
      ready:
        page: /v1/models/served/ready
        counts: {namespaces.dynamo.worker_types.aggregated.workers: "${worker.replicas}"}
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
