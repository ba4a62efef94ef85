# The default preset on TOPv2's eight domains as one model, and on TOPv2* (three of them).
split: test
datasets:
  topv2: {source: topv2}
  topv2-star: {source: topv2, domains: [alarm, messaging, reminder]}
