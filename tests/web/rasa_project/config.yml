recipe: default.v1
assistant_id: flights
language: en
pipeline:
- name: WhitespaceTokenizer
- name: CountVectorsFeaturizer
- name: CRFEntityExtractor
- name: DIETClassifier
  entity_recognition: false
  number_of_transformer_layers: 0
  constrain_similarities: true
  epochs: 100
  random_seed: 1
- name: RegexEntityExtractor
- name: DucklingEntityExtractor
  dimensions: [time, number, email, amount-of-money]
  timezone: Europe/Oslo
- name: EntitySynonymMapper
- name: ResponseSelector
  constrain_similarities: true
  epochs: 100
  random_seed: 1
- name: FallbackClassifier
  threshold: 0.6
policies:
- name: RulePolicy
