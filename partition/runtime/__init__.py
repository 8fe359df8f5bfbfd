"""What a rank has: its launcher, its communicator, its cores and its memory."""
