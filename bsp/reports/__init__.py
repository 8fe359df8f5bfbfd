"""The page of `--report`: all ranks condense a job, and rank 0 draws it."""
