"""`pytest --gradtyped=my_package`."""
