# Does room for more LoRA adapters at once help? The report gives figures for each adapter.
version: 1
name: adapters
vars:
  model: Qwen/Qwen3-8B
  adapters: /srv/adapters
  server: [vllm, serve, "${model}", --host, 127.0.0.1, --port, "${port}", --enable-lora,
           --lora-modules, "sql=${adapters}/sql", "chat=${adapters}/chat", "legal=${adapters}/legal"]
arms:
  - {name: one, command: "${server} --max-loras 1"}
  - {name: three, command: "${server} --max-loras 3"}
lanes:
  - name: mixed
    workload:
      use: synthetic
      with:
        models: [{name: sql, weight: 6}, {name: chat, weight: 3}, {name: legal, weight: 1}]
    concurrency: 16
    requests: 200
    primary_metric: output_tps
