"""Rules for einops."""
