"""Tensors without storage, which record how they are to be filled.

`deferred` catches the operators of a constructor, `recording` turns each into one of a `tensor`'s
`steps`, `initial_values` replays them for a seed, and `building` puts the values into a copy.
"""
