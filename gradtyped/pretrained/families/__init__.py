"""One file for each family: its options, its model and its table of weight names."""
