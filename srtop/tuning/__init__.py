"""Hyperparameter sweeps: search spaces, the Optuna study and trials."""
