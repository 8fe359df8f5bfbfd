"""Who owns what, and how values and rows travel between ranks."""
