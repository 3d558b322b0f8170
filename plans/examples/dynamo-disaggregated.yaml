# Two prefill workers and one for decode, or one and two? vLLM behind Dynamo's frontend.
version: 1
name: dynamo-disaggregated
vars:
  model: Qwen/Qwen3-8B
  tp: 1
  streams: 32
  output_tokens: 256
  blocks: 4
  server: [python3, -m, dynamo.vllm, --model, "${model}", --served-model-name, served, --tensor-parallel-size, "${tp}",
    --kv-transfer-config, '{"kv_connector": "NixlConnector", "kv_role": "kv_both"}']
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
    prefill: &worker
      gpus: ${tp}
      after: etcd
      command: ${server} --disaggregation-mode prefill
      env:
        DYN_SYSTEM_PORT: ${port}
        VLLM_NIXL_SIDE_CHANNEL_HOST: ${host}
        VLLM_NIXL_SIDE_CHANNEL_PORT: ${port.nixl}
      # The frontend counts the workers that have registered.
      ready: none
    decode:
      <<: *worker
      command: ${server} --disaggregation-mode decode
    frontend:
      serves: true
      after: etcd
      command: python3 -m dynamo.frontend --http-host ${host} --http-port ${port}
      ready:
        page: /v1/models/served/ready
        counts:
          namespaces.dynamo.worker_types.prefill.workers: ${prefill.replicas}
          namespaces.dynamo.worker_types.decode.workers: ${decode.replicas}
  # Each row then says which workers served it.
  request: {nvext: {extra_fields: [worker_id]}}
  record: {fields: [nvext.worker_id.prefill_worker_id, nvext.worker_id.decode_worker_id]}
arms:
  - {name: 2p1d, roles: {prefill: {replicas: 2}}}
  - {name: 1p2d, roles: {decode: {replicas: 2}}}
blocks: ${blocks}
lanes:
  - name: long-prompts
    workload: {use: synthetic, with: {prompt_tokens: 4096, output_tokens: "${output_tokens}"}}
    concurrency: ${streams}
    warmup: {per_stream: 1}
    primary_metric: output_tps
gates:
  - {metric: ttft, max_regression: 10%}
  - {metric: tpot, max_regression: 10%}
