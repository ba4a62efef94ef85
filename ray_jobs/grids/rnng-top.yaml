# The 2018 paper's parser on all of TOP, the rows with IN:UNSUPPORTED included.
split: test
presets: [rnng]
systems: [top-down]
top_k: 5
settings: {batch_size: 32}
datasets:
  top-all: {source: top}
