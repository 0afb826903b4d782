title: Table 1 of Luo et al. (2019), the full sets
flags: --short-final-eval true  # eval_model reads the whole test split afterwards
tasks:  # an epoch is too long to wait for, so these count steps of 64 turns
  T1:
    task: personalized_babi:full:1
    train: &short -veps -1 -vstep 500 -vp 3 -tstep 5001
  T2:
    task: personalized_babi:full:2
    train: *short
  T3:
    task: personalized_babi:full:3
    train: *short
  T4:
    task: personalized_babi:full:4
    train: *short
  T5:
    task: personalized_babi:full:5
    train: -veps -1 -vstep 1000 -vp 3 -tstep 10001
systems:
  Supervised Embeddings:
    preset: pmem/paper/supervised_embeddings
    published: {T1: 84.37, T2: 12.07, T3: 9.21, T4: 4.76, T5: 51.60}
  MemN2N:
    preset: pmem/paper/memn2n
    published: {T1: 99.83, T2: 99.99, T3: 58.94, T4: 57.17, T5: 85.10}
  Split MemN2N:
    preset: pmem/paper/split_memn2n
    published: {T1: 85.66, T2: 93.42, T3: 68.60, T4: 57.17, T5: 87.28}
  Profile Embedding:
    preset: pmem/paper/profile_embedding
    published: {T1: 99.96, T2: 99.96, T3: 71.00, T4: 57.18, T5: 93.83}
  Global Memory:
    preset: pmem/paper/global_memory
    published: {T1: 99.76, T2: 99.93, T3: 71.01, T4: 57.18, T5: 91.70}
  Profile Model:
    preset: pmem/paper/profile_model
    published: {T1: 99.93, T2: 99.94, T3: 71.12, T4: 57.18, T5: 93.91}
  Preference Model:
    preset: pmem/paper/preference_model
    published: {T1: 99.80, T2: 99.97, T3: 68.90, T4: 81.38, T5: 94.97}
  Personalized MemN2N:
    preset: pmem/paper/personalized_memn2n
    published: {T1: 99.91, T2: 99.94, T3: 71.43, T4: 81.56, T5: 95.33}
