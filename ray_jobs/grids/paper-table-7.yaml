# The 2024 paper's table 7: reminder and weather with little data. At 25 SPIS, the model is trained
# jointly on the six other domains.
split: test
presets: [paper]
systems: [in-order, top-down, bottom-up]
seeds: [1, 2, 3]
datasets:
  reminder: {source: topv2, domains: [reminder], spis: [500]}
  weather: {source: topv2, domains: [weather], spis: [500]}
  reminder-joint:
    source: topv2
    domains: [reminder]
    spis: [25]
    source_domains: &sources [alarm, event, messaging, music, navigation, timer]
  weather-joint:
    source: topv2
    domains: [weather]
    spis: [25]
    source_domains: *sources
