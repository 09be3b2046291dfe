"""Comparing the checker's rules with real torch, on torch's own test samples."""
