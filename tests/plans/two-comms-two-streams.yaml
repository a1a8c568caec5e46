# Rank 0 takes its row first and its partner in that row its column, and so on round the mesh. Each
# call has a stream of its own, so the host goes on to the second and all of them end.
shardsim_plan: 1
title: opposite orders on two streams
cluster: {gpus_per_node: 4}
comms:
  - {name: tensor, members: 0-1, offsets: [0, 2]}
  - {name: data, members: [0, 2], offsets: 0-1}
streams: [default, side]
programs:
  - ranks: [0, 3]
    ops:
      - {op: all_reduce, comm: tensor, numel: 1000}
      - {op: all_reduce, comm: data, numel: 3000, stream: side}
      - synchronize
  - ranks: [1, 2]
    ops:
      - {op: all_reduce, comm: data, numel: 3000, stream: side}
      - {op: all_reduce, comm: tensor, numel: 1000}
      - synchronize
