# Two routing modes of Dynamo's frontend, before replicas of vLLM.
version: 1
name: dynamo-router
vars:
  model: Qwen/Qwen3-8B
  workers: 2
  tp: 1
  mode: round-robin
  blocks: 4
  requests: 256
  server: [python3, -m, dynamo.vllm, --model, "${model}", --served-model-name, served, --tensor-parallel-size, "${tp}",
    --block-size, 64, --kv-events-config,
    '{"publisher": "zmq", "topic": "kv-events", "enable_kv_cache_events": true, "endpoint": "tcp://*:${port.events}"}']
server:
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
      replicas: ${workers}
      gpus: ${tp}
      after: etcd
      command: ${server}
      env: {DYN_SYSTEM_PORT: "${port}"}
      # The frontend counts the workers that have registered.
      ready: none
    frontend:
      serves: true
      after: etcd
      command: python3 -m dynamo.frontend --router-mode ${mode} --http-host ${host} --http-port ${port}
      ready:
        page: /v1/models/served/ready
        counts: {namespaces.dynamo.worker_types.aggregated.workers: "${worker.replicas}"}
arms:
  - {name: round-robin}
  - {name: kv, vars: {mode: kv}}
blocks: ${blocks}
lanes:
  - name: shared
    workload: {use: synthetic, with: {prompt_tokens: 4096, shared_prefix_tokens: 3584, prefixes: 16, output_tokens: 64}}
    rate: 8
    requests: ${requests}
    primary_metric: ttft
gates:
  - {metric: ttft, max_regression: 5%}
