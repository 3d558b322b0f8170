# Two commits of llama.cpp. Each host builds each commit once.
#   orchestrator submit commits.yaml --set old=b6600 --set new=b9222 --set model=/models/model.gguf
version: 1
name: commits
vars:
  repo: https://github.com/ggml-org/llama.cpp
  old: b6600
  new: b9222
  rev: null
  model: model.gguf
  backend: -DGGML_CUDA=ON     # without a backend, llama.cpp builds for the CPU alone
arms:
  - {name: old, vars: {rev: "${old}"}}
  - {name: new, vars: {rev: "${new}"}}
server:
  build:
    - sh
    - -ec
    - |
      git clone --no-checkout ${repo} .
      git checkout --detach ${rev}
      cmake -B out -DCMAKE_BUILD_TYPE=Release -DLLAMA_CURL=OFF ${backend}
      cmake --build out --target llama-server --parallel 8
  build_key: ${rev}     # later experiments reuse the builds; leave this out for a branch, which moves
  command: ${build}/out/bin/llama-server --model ${model} --port ${port} --parallel 4 --metrics
blocks: {min: 2, max: 8}
lanes:
  - name: chat
    workload: {use: synthetic, with: {prompt_tokens: 512, output_tokens: 64}}
    concurrency: [1, 4]
    requests: {per_stream: 8}
    warmup: {per_stream: 1}
    primary_metric: tpot
gates:
  - {max_regression: 3%}
