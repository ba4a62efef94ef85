# The default preset on TOP, with each transition system.
split: test
systems: [in-order, top-down, bottom-up]
datasets:
  top: {source: top, drop_unsupported: true}
