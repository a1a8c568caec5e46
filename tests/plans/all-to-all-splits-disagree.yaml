# Rank 2 expects 5 elements from rank 0 and 3 from rank 1, which send 4 each. The totals agree.
shardsim_plan: 1
title: an all-to-all whose splits disagree
cluster: {gpus_per_node: 4}
programs:
  - ranks: 2
    ops:
      - {op: all_to_all, input_splits: [4, 4, 4, 4], output_splits: [5, 3, 4, 4]}
  - ops:
      - {op: all_to_all, numel: 16}
