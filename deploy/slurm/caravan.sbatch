#!/bin/bash
# One rank on each node, with all its cores. The arguments are Caravan's:
#
#   sbatch -N 4 deploy/slurm/caravan.sbatch run -m /shared/model.gguf -p "Once upon a time" -n 128
#
# CARAVAN is the program. SLURM_MPI_TYPE is pmix for Open MPI, or pmi2 for MPICH.
# Tested with Slurm 22.05 on two network namespaces of one machine.
#
#SBATCH --job-name=caravan
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --time=01:00:00
set -euo pipefail

exec srun --mpi="${SLURM_MPI_TYPE:-pmix}" --cpu-bind=none --kill-on-bad-exit --unbuffered \
  "${CARAVAN:-caravan}" "$@"
