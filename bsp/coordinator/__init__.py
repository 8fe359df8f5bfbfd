"""What keeps a job alive: checkpoints, rollback, and the supervision of its ranks."""
