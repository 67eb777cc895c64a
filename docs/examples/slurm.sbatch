#!/bin/bash
# A Ray cluster within a Slurm job, on a shared file system. It has not been run.
# From the project's folder, with styledial's environment active: sbatch slurm.sbatch
#SBATCH --job-name=styledial
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=32
#SBATCH --time=24:00:00
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

export MLFLOW_TRACKING_URI=http://mlflow.example.org:5000
export RAY_USAGE_STATS_ENABLED=0
# Without a token, anyone on the network could run code through Ray.
export RAY_AUTH_MODE=token
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN

mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
start=(ray start --block --num-cpus="$SLURM_CPUS_PER_TASK" --num-gpus=4)
export RAY_ADDRESS=${nodes[0]}:6379  # this script runs on the first node

srun --nodes=1 --ntasks=1 --nodelist="${nodes[0]}" "${start[@]}" --head --port=6379 &
until ray health-check --address="$RAY_ADDRESS" 2>/dev/null; do sleep 2; done
for node in "${nodes[@]:1}"; do
    srun --nodes=1 --ntasks=1 --nodelist="$node" "${start[@]}" --address="$RAY_ADDRESS" &
done
# styledial counts the GPUs once, so all nodes must have joined.
python -c "
import time, ray
ray.init()
while sum(node['Alive'] for node in ray.nodes()) < ${#nodes[@]}:
    time.sleep(2)"

# Five minutes before the time limit: save, and queue the job again.
set -m
dvc repro &
repro=$!
trap 'kill -INT -- -$repro; wait $repro || true; scontrol requeue "$SLURM_JOB_ID"' USR1
wait $repro
