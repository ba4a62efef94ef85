"""The model directory: its manifest, atomic writes, and migrations from older formats."""
