"""One reader for each annotation format. All of them yield the same kind of example."""
