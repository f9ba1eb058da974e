"""The warm parent, its protocol, and the life of a forked job."""
