"""The public face: `bsp.Graph` and the functions that make one."""
