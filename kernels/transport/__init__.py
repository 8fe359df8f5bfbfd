"""The loops over a rank's peers, which `Comm` alone uses."""
