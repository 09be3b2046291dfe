"""Stubs describe it. Nothing else of it is read."""

__major_versions__ = (2, 3, 4, 5)
__replaces_in__ = ()
