title: From a literal Personalized MemN2N to its preset
flags: --short-final-eval true  # eval_model reads the whole test split afterwards
tasks:
  T4: personalized_babi:small:4
  T5:
    task: personalized_babi:small:5
    train: -eps 32  # most systems would creep up for twice as long
systems:
  Literal:
    preset: &preset pmem/paper/personalized_memn2n
    flags: --clip-each false --positive-preference false --column-words false --mentioned known
    tasks: T4
  Clipping each matrix, a positive start:
    preset: *preset
    flags: --column-words false --mentioned known
    tasks: T4
  And column words:
    preset: *preset
    flags: --mentioned known
  And graded mentions, the preset:
    preset: *preset
    published: {T4: 80.79, T5: 88.07}
