"""Experiment grids: many runs, their records and their table."""
