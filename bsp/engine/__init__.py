"""The superstep loop, and the interface that algorithms are written on."""
