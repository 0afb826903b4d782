title: Table 2 of Luo et al. (2019)
flags: --short-final-eval true  # eval_model reads the whole test split afterwards
tasks:
  Small T5:
    task: personalized_babi:small:5
    train: -eps 32  # most systems would creep up for twice as long
  Full T5:
    task: personalized_babi:full:5
    train: -veps -1 -vstep 1000 -vp 3 -tstep 7001
systems:
  Similar users:
    preset: pmem/paper/global_memory
    published: {Small T5: 81.43, Full T5: 91.70}
  Random users:
    preset: pmem/paper/global_memory_random
    published: {Small T5: 78.02, Full T5: 87.17}
