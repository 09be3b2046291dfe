"""Reading, matching and writing the tensors of a checkpoint."""
