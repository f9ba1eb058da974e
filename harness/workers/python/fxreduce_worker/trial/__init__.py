"""Building a graph from the IR, and running, recording or compiling it."""
