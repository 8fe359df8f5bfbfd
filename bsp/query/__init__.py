"""Queries that only read: one distributed plan, and the languages that are translated into it."""
