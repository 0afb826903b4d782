title: Table 1 of Luo et al. (2019), the small sets
flags: --short-final-eval true  # eval_model reads the whole test split afterwards
tasks:
  T1: personalized_babi:small:1
  T2: personalized_babi:small:2
  T3: personalized_babi:small:3
  T4: personalized_babi:small:4
  T5:
    task: personalized_babi:small:5
    train: -eps 32  # most systems would creep up for twice as long
systems:
  Supervised Embeddings:
    preset: pmem/paper/supervised_embeddings
  MemN2N:
    preset: pmem/paper/memn2n
    published: {T1: 98.87, T2: 99.93, T3: 58.71, T4: 57.17, T5: 77.74}
  Split MemN2N:
    preset: pmem/paper/split_memn2n
    published: {T1: 82.44, T2: 91.27, T3: 68.56, T4: 57.11, T5: 78.10}
  Profile Embedding:
    preset: pmem/paper/profile_embedding
    published: {T1: 99.98, T2: 99.94, T3: 70.95, T4: 57.18, T5: 81.32}
  Global Memory:
    preset: pmem/paper/global_memory
    published: {T1: 98.96, T2: 99.74, T3: 71.11, T4: 57.18, T5: 81.43}
  Profile Model:
    preset: pmem/paper/profile_model
    published: {T1: 99.96, T2: 99.94, T3: 70.78, T4: 57.18, T5: 82.57}
  Preference Model:
    preset: pmem/paper/preference_model
    published: {T1: 99.95, T2: 99.97, T3: 68.34, T4: 80.30, T5: 86.56}
  Personalized MemN2N:
    preset: pmem/paper/personalized_memn2n
    published: {T1: 99.93, T2: 99.95, T3: 71.52, T4: 80.79, T5: 88.07}
  Global Memory, random users:
    preset: pmem/paper/global_memory_random
    published: {T5: 78.02}
  MemN2N, no profile:
    preset: pmem/paper/memn2n
    flags: --profile-words none
    tasks: T3
