"""Isomorphism and mining of small graphs."""
