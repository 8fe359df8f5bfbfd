"""The immutable graph: one rank's part of it, how it is built, and graphs derived from it."""
