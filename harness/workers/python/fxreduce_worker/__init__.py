"""Drives torch for the fxreduce executable. It executes and reports; it decides nothing."""
