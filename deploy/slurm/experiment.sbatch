#!/bin/sh
# Runs one plan on the job's nodes, with a controller of its own on the first and an agent for each GPU.
#
#   sbatch --nodes=3 --gres=gpu:8 experiment.sbatch PLAN [SUBMIT FLAGS]
#
# The reports and the bundle go to results-JOB, or to the folder of --out, and the job exits as submit does.
# ORCHESTRATOR_AGENT_FLAGS holds more flags for the agents, such as --secret HF_TOKEN.
#
# The servers and the load share the job's CPUs and memory, and Slurm gives one CPU unless asked. Scale both with --gres.
#
#SBATCH --job-name=orchestrator
#SBATCH --ntasks-per-node=1
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=8
#SBATCH --mem=64G
#SBATCH --time=4:00:00
#SBATCH --signal=B:TERM@120
#SBATCH --no-kill
set -eu

bad_input=2
could_not_run=5
prefix=${TMPDIR:-/tmp}/orchestrator-slurm

fail() {
  echo "experiment.sbatch: $2" >&2
  exit "$1"
}

# A task that got SIGKILL could not remove its folder. That is done here, once Slurm has forgotten its job.
make_folder() {
  for folder in "$prefix".*.*; do
    job=${folder#"$prefix".}
    if [ -w "$folder" ] && scontrol show job "${job%.*}" 2>&1 | grep -q 'Invalid job id'; then
      rm -rf "$folder" || true
    fi
  done
  data=$(mktemp -d "$prefix.$SLURM_JOB_ID.XXXXXX")
}

run_agents() {
  make_folder
  trap 'rm -rf "$data"' EXIT
  # Slurm signals the agents themselves. This shell stays until they have left.
  trap : INT TERM
  # A server that uses Open MPI would take itself for one rank of this step.
  unset SLURM_STEP_ID SLURM_STEPID
  # A job that was given no GPU must not take the node's.
  export CUDA_VISIBLE_DEVICES="${CUDA_VISIBLE_DEVICES:-}"
  # shellcheck disable=SC2086 # The variable holds several words.
  orchestrator agent --name "$SLURMD_NODENAME" --label "host=$SLURMD_NODENAME" --data "$data" --grace 10s \
    ${ORCHESTRATOR_AGENT_FLAGS:-}
}

# An agent advertises the address from which it reaches the controller, and a node's own name may be loopback on that
# node. So the last node looks up the first.
find_address() {
  name=$(scontrol show node "$SLURMD_NODENAME" | sed -n 's/.*NodeAddr=\([^ ]*\).*/\1/p')
  last=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | grep -Fvx "$SLURMD_NODENAME" | tail -n 1)
  address=$(srun --nodes=1 --ntasks=1 --nodelist="${last:-$SLURMD_NODENAME}" --mpi=none getent ahostsv4 "$name" |
    awk 'NR == 1 {print $1}')
  [ -n "$address" ] || fail $could_not_run "node $last finds no IPv4 address for $name"
}

# start_controller PORT
start_controller() {
  : > "$data/log"
  orchestrator controller --listen "$address:$1" --data "$data" >> "$data/log" 2>&1 &
  controller=$!
  until grep -q 'msg=listening ' "$data/log"; do
    kill -0 "$controller" 2> /dev/null || fail $could_not_run "the controller did not start: $(cat "$data/log")"
    sleep 0.1 || true
  done
  port=$(sed -n 's/.*msg=listening address=[^ ]*:\([0-9]*\) .*/\1/p' "$data/log")
  export ORCHESTRATOR_CONTROLLER="$address:$port" ORCHESTRATOR_TOKEN="$data/admin.token"
}

start_agents() {
  # Only this node has the file, so the tasks get its text. Each has all of the job's CPUs there, and ends by itself.
  ORCHESTRATOR_TOKEN=$(cat "$data/agent.token") \
    srun --nodes="$SLURM_JOB_NUM_NODES" --ntasks="$SLURM_JOB_NUM_NODES" --cpu-bind=none --mpi=none --export=ALL \
    --no-kill --kill-on-bad-exit=0 --wait=0 sh -c "$(cat "$0")" experiment.sbatch --as-agents &
  agents=$!
}

# A plan with blocks_per_agent counts the agents that are there, and those of one node connect a moment apart.
await_agents() {
  before=
  for _ in $(seq 120); do
    now=$(orchestrator agents | grep -o ' host=[^ ]*' | sort)
    hosts=$(echo "$now" | uniq | grep -c . || true)
    if [ "$hosts" -ge "$SLURM_JOB_NUM_NODES" ] && [ "$now" = "$before" ]; then
      return
    fi
    before=$now
    kill -0 "$agents" 2> /dev/null || break
    sleep 1
  done
  fail $could_not_run "agents have connected from only $hosts of $SLURM_JOB_NUM_NODES nodes; their messages are above"
}

# finish PID waits for a child, through any signal to this shell.
finish() {
  while kill -0 "$1" 2> /dev/null; do wait "$1" || true; done
}

# stop PID
stop() {
  kill "$1" 2> /dev/null || true
  finish "$1"
}

stop_agents() {
  # srun would answer SIGTERM by killing its tasks, and Slurm logs that signal as an error. A step that is only starting
  # misses the first signal.
  while [ -n "$agents" ] && kill -0 "$agents" 2> /dev/null; do
    scancel --signal=INT "$SLURM_JOB_ID" 2> /dev/null || true
    for _ in $(seq 150); do
      kill -0 "$agents" 2> /dev/null || break
      sleep 0.1 || true
    done
  done
}

# shellcheck disable=SC2329 # The trap on EXIT calls it.
clean_up() {
  trap : INT TERM
  stop_agents
  [ -z "$controller" ] || stop "$controller"
  grep -sv level=INFO "$data/log" >&2 || true
  rm -rf "$data"
}

# save_partial_result is for an experiment that submit did not see to its end.
save_partial_result() {
  # scancel signals the controller too, so it may have stopped, and the agents wait to deliver their last rows.
  stop "$controller"
  start_controller "$port"
  orchestrator cancel latest || exit $could_not_run
  stop_agents
  orchestrator watch latest --out "$out"
}

if [ "${1:-}" = --as-agents ]; then
  run_agents
  exit
fi
[ $# -gt 0 ] || fail $bad_input 'usage: sbatch [SBATCH FLAGS] experiment.sbatch PLAN [SUBMIT FLAGS]'
[ "${0##*/}" = slurm_script ] || fail $bad_input 'give this script to sbatch, which runs it on the first node'

out=results-$SLURM_JOB_ID
previous=
for word in "$@"; do
  case "$previous $word" in
    '--out '*) out=$word ;;
    *' --out='*) out=${word#--out=} ;;
  esac
  previous=$word
done

agents='' controller=''
trap 'exit $could_not_run' INT TERM
make_folder
trap clean_up EXIT
find_address
start_controller 0
start_agents
await_agents

# No more agents will come, so a plan that these cannot run must not hold the nodes until the time limit.
orchestrator submit --out "$out" --wait-for-agents 15s "$@" &
submit=$!
trap 'kill -KILL "$submit" 2> /dev/null || true' INT TERM
code=0
wait "$submit" || code=$?
[ "$code" -ne $bad_input ] || exit $bad_input
# A signal to this shell gives a code above 128.
if [ "$code" -ge $could_not_run ]; then
  code=0
  save_partial_result || code=$?
fi
echo "The controller ends with this job. The reports, and the logs in bundle.zip, are in $out."
exit "$code"
