# The default preset on TOPv2's four published SPIS splits, without source domains.
split: test
presets: [fast]
systems: [in-order, top-down, bottom-up]
seeds: [1, 2, 3]
datasets:
  weather: {source: topv2, domains: [weather], spis: [25, 500]}
  reminder: {source: topv2, domains: [reminder], spis: [25, 500]}
