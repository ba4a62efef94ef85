# These examples are model-labelled.
version: "3.1"
nlu:
- intent: greet
  examples: |
    - hello
    - hello there
    - hi
    - hi there
    - hey
    - hey there
    - good morning
    - good evening
- intent: book_flight
  examples: |
    - book a flight
    - I need a flight
    - I want to book a flight
    - find me a flight
    - book me a ticket
    - get me a plane ticket
    - book a flight to [Rome]{"entity": "city", "role": "to"}
    - book a flight in [business](cabin)
- intent: inform
  examples: |
    - to [Oslo]{"entity": "city", "role": "to"} from [Berlin]{"entity": "city", "role": "from"}
    - to [Berlin]{"entity": "city", "role": "to"} from [Paris]{"entity": "city", "role": "from"}
    - to [Paris]{"entity": "city", "role": "to"} from [Rome]{"entity": "city", "role": "from"}
    - from [Oslo]{"entity": "city", "role": "from"} to [Rome]{"entity": "city", "role": "to"}
    - from [Rome]{"entity": "city", "role": "from"} to [Berlin]{"entity": "city", "role": "to"}
    - from [Berlin]{"entity": "city", "role": "from"} to [Oslo]{"entity": "city", "role": "to"}
    - from [Paris]{"entity": "city", "role": "from"}
    - to [Oslo]{"entity": "city", "role": "to"}
    - I prefer [Lufthansa](airline)
    - I prefer [Ryanair](airline)
    - with [Air France](airline)
    - my booking is [AB1234](booking)
    - on Friday
    - on June 3
    - on March 12 2030
    - tomorrow
- intent: faq/luggage
  examples: |
    - how much luggage can I bring
    - how many bags can I bring
    - what is the luggage allowance
    - how heavy can my bag be
    - can I bring two bags
    - is luggage included
- intent: faq/pets
  examples: |
    - can I bring my dog
    - can my cat fly with me
    - are pets allowed
    - do you allow dogs on board
    - what are the rules for pets
    - may I take a cat
- lookup: airline
  examples: |
    - Lufthansa
    - Ryanair
    - Air France
    - Finnair
    - KLM
    - Togo Air
- synonym: Royal Dutch Airlines
  examples: |
    - KLM
- regex: booking
  examples: |
    - (?<!\w)[A-Z]{2}\d{4}\b
