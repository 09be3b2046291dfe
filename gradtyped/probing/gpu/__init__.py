"""A simulated GPU: real tensors on the CPU, which report `cuda` and refuse what it refuses."""
