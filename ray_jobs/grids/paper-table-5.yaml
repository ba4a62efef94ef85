# The 2024 paper's table 5: the three transition systems on TOP and TOPv2*, over three runs.
split: test
presets: [paper]
systems: [in-order, top-down, bottom-up]
seeds: [1, 2, 3]
datasets:
  top: {source: top, drop_unsupported: true}
  topv2-star: {source: topv2, domains: [alarm, messaging, reminder]}
