# Rank 3 takes itself for the source of a broadcast.
shardsim_plan: 1
title: a broadcast with two roots
cluster: {gpus_per_node: 4}
programs:
  - ranks: 0-2
    ops: [{op: broadcast, root: 0, numel: 1000}]
  - ranks: 3
    ops: [{op: broadcast, root: 3, numel: 1000}]
