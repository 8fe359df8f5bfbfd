"""Splitting text, and numbering and moving strings."""
