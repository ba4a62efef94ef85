# Compares the encoders, each with its own range of learning rates. Use with --latency.
search:
  system: [in-order, top-down, bottom-up]
  preset:
    choices: [fast, base, large]
    when:
      fast:
        encoder_rate: {low: 1.0e-4, high: 4.0e-4, log: true}
      base:
        encoder_rate: {low: 2.0e-5, high: 1.0e-4, log: true}
      large:
        encoder_rate: {low: 1.0e-5, high: 5.0e-5, log: true}
