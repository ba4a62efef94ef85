"""The sequence-to-sequence baselines of Gupta et al. (2018), on torch's own layers."""
