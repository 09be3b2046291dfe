"""The `gradtyped` command."""
