# The types of the sample corpus's slots.
slots:
  DATE_TIME: {type: datetime}
  DATE_TIME_ARRIVAL: {type: datetime}
  RECURRING_DATE_TIME: {type: recurrence}
