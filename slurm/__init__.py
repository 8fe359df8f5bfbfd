"""The batch scripts that `bsp slurm` fills in."""
