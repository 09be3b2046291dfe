"""Tensors without storage, which record how they are to be filled."""
