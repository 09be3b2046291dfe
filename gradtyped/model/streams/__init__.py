"""Random streams: those that a seed names, and how torch is made to draw from them."""
