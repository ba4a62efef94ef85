# `multilingual` on MTOP's German and Thai, without the rows whose slots are discontinuous.
split: test
presets: [multilingual]
skip_malformed: true
datasets:
  de: {source: mtop-multilingual/de}
  th: {source: mtop-multilingual/th}
