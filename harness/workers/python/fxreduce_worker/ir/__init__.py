"""Writes and reads torch's values, graphs and modes, in fxreduce's forms of them."""
