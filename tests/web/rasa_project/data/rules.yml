version: "3.1"
rules:
- rule: greet
  steps: [{intent: greet}, {action: utter_greet}]
- rule: answer a question
  steps: [{intent: faq}, {action: utter_faq}]
- rule: fall back
  steps: [{intent: nlu_fallback}, {action: utter_rephrase}]
- rule: start the form
  steps: [{intent: book_flight}, {action: flight_form}, {active_loop: flight_form}]
- rule: submit the form
  condition: [{active_loop: flight_form}]
  steps:
  - action: flight_form
  - active_loop: null
  - slot_was_set: [{requested_slot: null}]
  - action: utter_booked
