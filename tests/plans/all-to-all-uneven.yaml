# Tokens go to the ranks of their experts and come back. Rank 2 gets none from rank 0, and rank 3
# sends none at all.
shardsim_plan: 1
title: an uneven all-to-all
cluster: {gpus_per_node: 4}
origins: [{phase: forward, label: the dispatch}, {phase: forward, label: the combine}]
programs:
  - ranks: 0
    ops:
      - {op: all_to_all, input_splits: &s0 [10, 7000, 0, 3], output_splits: &r0 [10, 1, 500, 0], dtype: bf16}
      - {op: all_to_all, input_splits: *r0, output_splits: *s0, dtype: bf16, origin: 1}
  - ranks: 1
    ops:
      - {op: all_to_all, input_splits: &s1 [1, 2, 3, 4], output_splits: &r1 [7000, 2, 600, 0], dtype: bf16}
      - {op: all_to_all, input_splits: *r1, output_splits: *s1, dtype: bf16, origin: 1}
  - ranks: 2
    ops:
      - {op: all_to_all, input_splits: &s2 [500, 600, 0, 800], output_splits: &r2 [0, 3, 0, 0], dtype: bf16}
      - {op: all_to_all, input_splits: *r2, output_splits: *s2, dtype: bf16, origin: 1}
  - ranks: 3
    ops:
      - {op: all_to_all, input_splits: &s3 [0, 0, 0, 0], output_splits: &r3 [3, 4, 800, 0], dtype: bf16}
      - {op: all_to_all, input_splits: *r3, output_splits: *s3, dtype: bf16, origin: 1}
