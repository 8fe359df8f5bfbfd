"""A rank's edges in CSR form: building them, and their views."""
