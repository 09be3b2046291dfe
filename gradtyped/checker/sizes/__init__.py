"""Symbolic sizes: their arithmetic, what is known of them, and when they can be equal."""
