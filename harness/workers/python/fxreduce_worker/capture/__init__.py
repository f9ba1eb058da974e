"""Saving the graphs of a user's program, with the state around them."""
