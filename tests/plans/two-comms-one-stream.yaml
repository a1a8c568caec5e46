# As two-comms-two-streams.yaml, on one stream: rank 0 waits for 1, 1 for 3, 3 for 2 and 2 for 0.
shardsim_plan: 1
title: opposite orders on one stream
cluster: {gpus_per_node: 4}
comms:
  - {name: tensor, members: 0-1, offsets: [0, 2]}
  - {name: data, members: [0, 2], offsets: 0-1}
programs:
  - ranks: [0, 3]
    ops:
      - {op: all_reduce, comm: tensor, numel: 1000}
      - {op: all_reduce, comm: data, numel: 3000}
  - ranks: [1, 2]
    ops:
      - {op: all_reduce, comm: data, numel: 3000}
      - {op: all_reduce, comm: tensor, numel: 1000}
