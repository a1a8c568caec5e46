# Rank 1 asks for the maximum, and the others for the sum.
shardsim_plan: 1
title: an all-reduce with two reductions
cluster: {gpus_per_node: 4}
programs:
  - ranks: 1
    ops: [{op: all_reduce, reduction: max, numel: 1000}]
  - ops: [{op: all_reduce, numel: 1000}]
