#!/usr/bin/env bash
# Starts a server on each of the agent's two GPUs, then the router: router.sh PORT FIRST_PORT SECOND_PORT METRICS_PORT
set -eu

serve() {
  CUDA_VISIBLE_DEVICES=$2 "$PYTHON" -m sglang.launch_server --model-path "$MODEL" \
    --host 127.0.0.1 --port "$1" --enable-metrics --enable-cache-report
}

route() {
  for port in "$2" "$3"; do
    until curl --silent --fail --output /dev/null "http://127.0.0.1:$port/health"; do sleep 1; done
  done
  # The router always serves its own metrics, by default on port 29000, which only one router on a host can have.
  "$PYTHON" -m sglang_router.launch_router --host 127.0.0.1 --port "$1" --policy "$POLICY" \
    --prometheus-host 127.0.0.1 --prometheus-port "$4" --worker-urls "http://127.0.0.1:$2" "http://127.0.0.1:$3"
}

gpus=${CUDA_VISIBLE_DEVICES:-}
serve "$2" "${gpus%%,*}" &
serve "$3" "${gpus##*,}" &
route "$@" &
# The router would carry on with one server. Ending with the first of the three makes that a crash of the arm.
wait -n
