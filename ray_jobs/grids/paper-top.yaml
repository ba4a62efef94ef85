# The 2024 paper's in-order parser on TOP, on a schedule that is short enough for one CPU core:
# a third of the paper's epochs in batches a third as large, with a rate that falls to zero.
split: test
presets: [paper]
datasets:
  top: {source: top, drop_unsupported: true}
settings: {epochs: 30, batch_tokens: 1200, warmup_steps: 1200, schedule: linear, decoder_rate: 7.0e-4}
