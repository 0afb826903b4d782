# The zoo: each corpus, and the models that are trained on it with default flags.
# `pmem/demo: TASK` is zoo:pmem/demo/model, from `parlai train_model -m pmem -t TASK`.
# Figures, times and sizes are in measured.json, which rebuild.py writes.

limits:  # of every model of a kind
  pmem: It refills the responses of its training dialogs.
  ssdmn: It tags only the slots of its training dialogs.

corpora:
  - data: The demo domain, guided tours, which the package generates
    licence: MIT
    shipped: true
    limits: >-
      The tours are made up, and the users draw on a few dozen phrases, so the figures say little
      about real users.
    models:
      pmem/demo: response_ranking:demo
      ssdmn/demo: slot_tagging:demo

  - data: Personalized bAbI dialog (Joshi, Mi and Faltings, 2017)
    licence: CC BY 3.0
    download: personalized bAbI (about 800 MB unpacked)
    limits: >-
      The dialogs are synthetic, so the model has no encoder, and knows only their words. It has
      the whole knowledge base at test time. Tasks 3
      and 5 were measured on files regenerated with the authors' generator, whose random draws
      differ from the release.
    models:
      pmem/personalized_babi_1: personalized_babi:small:1
      pmem/personalized_babi_2: personalized_babi:small:2
      pmem/personalized_babi_3: personalized_babi:small:3
      pmem/personalized_babi_4: personalized_babi:small:4
      pmem/personalized_babi_5: personalized_babi:small:5
      pmem/personalized_babi_5_full: personalized_babi:full:5

  - data: DSTC2, real callers, as task 6 of dialog bAbI (Bordes, Boureau and Weston, 2017)
    licence: CC BY 3.0
    download: dialog bAbI (8 MB unpacked for this task)
    limits: >-
      It has no profiles. The test split's system words many turns as training never does, so about
      half of the replies differ from the recorded ones.
    models:
      pmem/dstc2: dialog_babi:Task:6

  - data: Schema-Guided Dialogue (Rastogi et al., 2020), the training dialogs of one service
    licence: CC BY-SA 4.0
    download: Schema-Guided Dialogue (62 MB)
    limits: >-
      Categorical slots have no spans, and aren't tagged. The test split is a small share of the
      released training dialogs, so F1 can move by a point or two with the seed.
    models:
      ssdmn/sgd_buses_1: slot_tagging:sgd:Buses_1
      ssdmn/sgd_flights_1: slot_tagging:sgd:Flights_1
      ssdmn/sgd_hotels_3: slot_tagging:sgd:Hotels_3
      ssdmn/sgd_rental_cars_1: slot_tagging:sgd:RentalCars_1
      ssdmn/sgd_restaurants_1: slot_tagging:sgd:Restaurants_1

  - data: Restaurants-8k, real callers (Coope et al., 2020)
    licence: CC BY 4.0
    download: Restaurants-8k (6 MB)
    limits: Each example is one turn, with the requested slots as its only context.
    models:
      ssdmn/restaurants8k: slot_tagging:restaurants8k

  - data: Sim-M, simulated movie dialogs that crowd workers paraphrased (Shah et al., 2018)
    licence: none stated
    download: Sim-M (6 MB)
    limits: >-
      Titles made only of common words are often missed. The test split isn't wholly blind: its
      errors showed that unseen titles needed work.
    models:
      ssdmn/sim_m: slot_tagging:sim_m
