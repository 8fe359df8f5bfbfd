"""The `bsp` command."""
