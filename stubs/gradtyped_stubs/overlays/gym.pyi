"""Stubs describe it. Nothing else of it is read."""

__even_if_missing__ = True
__major_versions__ = (0,)
__replaces_in__ = ()
