#!/bin/sh
# One agent on each node of the job, for that node's GPUs. It exits when idle, and hands its block back when the job
# is ended.
#
#   export ORCHESTRATOR_CONTROLLER=bench:7700 ORCHESTRATOR_TOKEN=$HOME/agent.token
#   sbatch --array=1-8 agent.sbatch [AGENT FLAGS]
#   sbatch --nodes=4 agent.sbatch [AGENT FLAGS]
#
# The server and the load share the job's CPUs and memory, and Slurm gives one CPU unless asked. Scale both with --gres.
#
#SBATCH --job-name=orchestrator-agent
#SBATCH --ntasks-per-node=1
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=8
#SBATCH --mem=64G
#SBATCH --time=4:00:00
#SBATCH --signal=TERM@120
#SBATCH --no-kill
set -eu

# Under sbatch or salloc this runs once, and starts a step. A batch job may have inherited the id of another's step.
if [ "${0##*/}" = slurm_script ] || [ -z "${SLURM_STEP_ID:-}" ]; then
  # Only this node has the file, so the tasks get its text. Each has all of the job's CPUs there, and ends by itself.
  exec srun --nodes="$SLURM_JOB_NUM_NODES" --ntasks="$SLURM_JOB_NUM_NODES" --cpu-bind=none --mpi=none --export=ALL \
    --no-kill --kill-on-bad-exit=0 --wait=0 sh -c "$(cat "$0")" agent.sbatch "$@"
fi

# A task that got SIGKILL could not remove its folder. That is done here, once Slurm has forgotten its job.
prefix=${TMPDIR:-/tmp}/orchestrator-slurm
for folder in "$prefix".*.*; do
  job=${folder#"$prefix".}
  if [ -w "$folder" ] && scontrol show job "${job%.*}" 2>&1 | grep -q 'Invalid job id'; then
    rm -rf "$folder" || true
  fi
done

data=$(mktemp -d "$prefix.$SLURM_JOB_ID.XXXXXX")
trap 'rm -rf "$data"' EXIT
# Slurm signals the agent itself. This shell stays until the agent has left.
trap : INT TERM

# A server that uses Open MPI would take itself for one rank of this step.
unset SLURM_STEP_ID SLURM_STEPID
# A job that was given no GPU must not take the node's.
export CUDA_VISIBLE_DEVICES="${CUDA_VISIBLE_DEVICES:-}"
orchestrator agent --name "slurm-$SLURM_JOB_ID-$SLURMD_NODENAME" --label "partition=$SLURM_JOB_PARTITION" \
  --data "$data" --gpus-per-agent "${SLURM_GPUS_ON_NODE:-1}" --exit-when-idle 5m --grace 110s "$@"
