"""The part that runs inside the recorded program.

That program's Python may be older than gradtyped's and may not have it installed, so this package
imports only the standard library, and itself by relative imports.
"""
