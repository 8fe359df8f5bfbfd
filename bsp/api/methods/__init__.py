"""The methods of `Graph` and `Collection`, by job. Each calls an operator."""
