version: "3.1"
intents: [greet, book_flight, inform, faq]
entities:
- city:
    roles: [from, to]
- airline
- cabin
- booking
- time
slots:
  origin: {type: text, mappings: [{type: from_entity, entity: city, role: from}]}
  destination: {type: text, mappings: [{type: from_entity, entity: city, role: to}]}
  airline: {type: text, mappings: [{type: from_entity, entity: airline}]}
  cabin: {type: text, mappings: [{type: from_entity, entity: cabin}]}
  date: {type: any, mappings: [{type: from_entity, entity: time}]}
forms:
  flight_form:
    required_slots: [origin, destination, airline, date]
responses:
  utter_greet:
  - text: Hello.
    buttons:
    - {title: Book a flight, payload: '/book_flight{{"cabin": "business"}}'}
  utter_ask_origin: [{text: "From where?"}]
  utter_ask_destination: [{text: "To where?"}]
  utter_ask_airline: [{text: "With which airline?"}]
  utter_ask_date: [{text: "On which day?"}]
  utter_booked: [{text: "Booked: {origin} to {destination}, {airline}, {cabin}, {date}."}]
  utter_rephrase: [{text: Please rephrase.}]
  utter_faq/luggage: [{text: One bag of 23 kg.}]
  utter_faq/pets: [{text: Cats and dogs may fly.}]
