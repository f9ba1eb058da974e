"""Carries one call of compiled code, with its code and its data, to another process."""
