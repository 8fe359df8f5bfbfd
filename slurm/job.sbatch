#!/bin/bash
# One bsp job:  sbatch slurm/job.sbatch run tunkrank follows.csv -o scores.csv
#SBATCH --job-name=bsp
#SBATCH --ntasks=4
#SBATCH --time=01:00:00
set -eu
# Load your site's MPI module and activate bsp's environment here, or before sbatch.
exec bsp "$@" -n "$SLURM_NTASKS"
