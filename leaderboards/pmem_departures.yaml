title: From a literal Personalized MemN2N to its preset
flags: --short-final-eval true  # eval_model reads the whole test split afterwards
tasks:
  T4: personalized_babi:small:4
  T5: personalized_babi:small:5
systems:
  Literal:
    preset: &preset pmem/paper/personalized_memn2n
    flags: --clip-each false --positive-preference false --column-words false --mentioned known
  Clipping each matrix, a positive start:
    preset: *preset
    flags: --column-words false --mentioned known
  And column words:
    preset: *preset
    flags: --mentioned known
  And only named items:
    preset: *preset
    flags: --mentioned named
  And graded mentions, the preset:
    preset: *preset
    published: {T4: 80.79, T5: 88.07}
