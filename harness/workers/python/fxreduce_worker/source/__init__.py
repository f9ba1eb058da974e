"""Parsing Python programs, running them as candidates, and lifting code out of them."""
