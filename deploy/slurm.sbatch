#!/bin/bash
# One benchmark from many nodes. Each task is a shard, and the load in the scenario is their total.
#   sbatch --nodes=8 --ntasks-per-node=16 slurm.sbatch SCENARIO.lua --url http://SERVER:8000
# Submit it from a folder that every node shares: the shards meet there, and the results stay there.
#SBATCH --job-name=benchlua
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=2
#SBATCH --time=01:00:00
# A shard takes this signal as Ctrl-C, and so saves its results before the time is up.
#SBATCH --signal=INT@60
set -u

out=results/slurm-$SLURM_JOB_ID${SLURM_RESTART_COUNT:+.$SLURM_RESTART_COUNT}

# The other shards go on if one dies, and the result then names it.
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" --kill-on-bad-exit=0 --wait=0 --label \
  benchlua run "$@" --out "$out"
status=$?

# If it was the last shard that died, nobody has merged.
if [[ -d $out && ! -f $out/summary.json ]]; then benchlua report "$out"; fi
exit $status
