title: The default ranker, without each of its parts
flags: -m pmem --short-final-eval true
tasks:
  Small T5: personalized_babi:small:5
  Demo, 50 dialogs:
    task: response_ranking:demo:50
    train: -vstep 200
    seeds: [0, 1]
systems:
  Default: --grounding true
  No grounding: --grounding false -tstep 6001 -vstep 500
  No profile embedding: --profile-embedding false --tendency-weights false
  No global memory: --global-memory false
  No preference: --preference false
