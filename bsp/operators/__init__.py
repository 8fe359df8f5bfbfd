"""Operators that make graphs and tables from graphs."""
