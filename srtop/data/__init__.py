"""Labelled utterances: readers, the Parquet dataset, sampling and checks."""
