# The search space of a sweep whose --config has no `search`.
system: [in-order, top-down, bottom-up]
decoder_layers: [1, 2]
decoder_rate: {low: 3.0e-4, high: 3.0e-3, log: true}
dropout: {low: 0.0, high: 0.3}
swap_rate: {low: 0.0, high: 0.5}
preset:
  choices: [fast]
  when: # Larger encoders need lower rates. --set preset=... selects another branch.
    fast:
      encoder_rate: {low: 5.0e-5, high: 5.0e-4, log: true}
    base:
      encoder_rate: {low: 1.0e-5, high: 1.0e-4, log: true}
    large:
      encoder_rate: {low: 5.0e-6, high: 5.0e-5, log: true}
