"""Checks at run time."""
