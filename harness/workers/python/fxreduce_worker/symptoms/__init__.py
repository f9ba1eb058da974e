"""Finds what makes a working program slow: a file for each symptom, with a row in log.py."""
