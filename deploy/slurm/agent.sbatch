#!/bin/sh
# One agent for the job's GPUs. It exits when idle, and hands its block back when the job is ended.
#
#   export ORCHESTRATOR_CONTROLLER=bench:7700 ORCHESTRATOR_TOKEN=$HOME/agent.token
#   sbatch --array=1-8 agent.sbatch [AGENT FLAGS]
#
# The server and the load share the job's CPUs and memory, and Slurm gives one CPU unless asked. Scale both with --gres.
#
#SBATCH --job-name=orchestrator-agent
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=8
#SBATCH --mem=64G
#SBATCH --time=4:00:00
#SBATCH --signal=B:TERM@120
set -eu

# A job that was given no GPU must not take the node's.
export CUDA_VISIBLE_DEVICES="${CUDA_VISIBLE_DEVICES:-}"
exec orchestrator agent --name "slurm-$SLURM_JOB_ID" --data "${TMPDIR:-/tmp}/orchestrator-$SLURM_JOB_ID" \
  --gpus-per-agent "${SLURM_GPUS_ON_NODE:-1}" --label "partition=$SLURM_JOB_PARTITION" --exit-when-idle 5m "$@"
