# `base` on the five data sets of the 2024 paper's comparison, without source domains.
split: test
presets: [base]
seeds: [1, 2, 3]
datasets:
  top: {source: top, drop_unsupported: true}
  reminder: {source: topv2, domains: [reminder], spis: [500, 25]}
  weather: {source: topv2, domains: [weather], spis: [500, 25]}
