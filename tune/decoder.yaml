# The Stack-Transformer's size, on the in-order system. Use with --latency to measure its cost.
system: in-order
search:
  decoder_layers: {low: 1, high: 3}
  decoder_rate: {low: 3.0e-4, high: 3.0e-3, log: true}
  width:
    choices: [128, 256]
    when:
      128:
        feed_forward: [256, 512]
      256:
        feed_forward: [512, 1024]
        heads: [4, 8]
