# The 2018 paper's parser on all of TOP, without one of its three LSTMs at a time.
split: test
presets: [rnng]
systems: [top-down]
settings: {batch_size: 32}
variants:
  no-actions: {action_lstm: false}
  no-stack: {stack_lstm: false}
  no-buffer: {buffer_lstm: false}
datasets:
  top-all: {source: top}
