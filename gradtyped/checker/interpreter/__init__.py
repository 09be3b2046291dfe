"""Python's semantics over abstract values.

The modules call each other in circles, as statements, expressions and calls do, so they import
each other whole.
"""
