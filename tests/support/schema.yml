multiple_commands: true
lists:
  city: [Oslo, Lisbon, Berlin, {value: NYC, texts: [new york]}]
  band: [Coldplay, Eagles]
  unit: [celsius, fahrenheit]
intents:
  get_weather:
    slots:
      city: {list: city}
      day: {type: datetime, examples: [today, tomorrow, on saturday]}
      unit: {list: unit, closed: true}
    templates:
      - "will it rain in {city} [{day}]"
      - "weather {day} [in {unit}]"
  set_timer:
    slots:
      duration: {type: duration, required: true, examples: [5 minutes, 7 minutes, an hour]}
    templates:
      - "remind me [in {duration}]"
  show:
    slots:
      city: {list: city}
      band: {list: band}
    templates:
      - "show me ({city}|{band})"
