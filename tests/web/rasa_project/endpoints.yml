nlu:
  url: ${SRTOP_URL}
