#!/bin/bash
# One bsp job. If a rank dies, bsp starts the ranks again within the allocation.
#   sbatch slurm/job.sbatch run tunkrank follows.csv -o scores.csv
#SBATCH --job-name=bsp
#SBATCH --ntasks=4
#SBATCH --time=01:00:00
set -u
# Load your site's MPI module here, or before sbatch.
bsp=(bsp)

exec "${bsp[@]}" "$1" -n "$SLURM_NTASKS" "${@:2}"
