"""Models as values: combinators, initialisation and checkpoints."""
