"""Finding modules, parsing them, and indexing the names that they bind."""
