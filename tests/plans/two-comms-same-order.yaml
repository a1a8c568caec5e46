# The rows and the columns of a 2 x 2 mesh, which every rank takes in the same order.
shardsim_plan: 1
title: two communicators in one order
cluster: {gpus_per_node: 4}
comms:
  - {name: tensor, members: 0-1, offsets: [0, 2]}
  - {name: data, members: [0, 2], offsets: 0-1}
programs:
  - ops:
      - {op: loop, repeat: 3}
      - {op: all_reduce, comm: tensor, numel: 1000}
      - {op: all_reduce, comm: data, numel: 3000}
      - end_loop
