"""One file for each free choice. A variation gives an outcome, or None if it does not apply."""
