"""The warm parent, and the life of a forked job."""
