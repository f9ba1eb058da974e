"""Patches on torch that report what the compiler does, or make it cheaper to run."""
