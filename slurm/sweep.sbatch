#!/bin/bash
# A job array: each task runs the command with one of the values in place of {}.
#   sbatch --array=0-2 slurm/sweep.sbatch 0.1,0.2,0.3 run tunkrank g.csv --param p={} -o p{}.csv
#SBATCH --job-name=bsp-sweep
#SBATCH --ntasks=4
#SBATCH --time=01:00:00
set -u
# Load your site's MPI module here, or before sbatch.
bsp=(bsp)

IFS=, read -r -d '' -a values < <(printf '%s,' "$1")
value=${values[${SLURM_ARRAY_TASK_ID:?submit this with --array}]}
shift
command=("${@//'{}'/"$value"}")
exec "${bsp[@]}" "${command[0]}" -n "$SLURM_NTASKS" "${command[@]:1}"
