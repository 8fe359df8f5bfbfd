"""The steps that algorithms are made of. Each owns its exchange between ranks, and its threads."""
