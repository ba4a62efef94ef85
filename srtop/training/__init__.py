"""The training loop, in plain PyTorch, and what goes into and comes out of it."""
