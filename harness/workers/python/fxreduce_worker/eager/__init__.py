"""Compares what compiled code gives with what eager does, while a program runs."""
