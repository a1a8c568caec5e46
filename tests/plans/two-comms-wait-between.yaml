# As two-comms-two-streams.yaml, but the second call waits for the first: on ranks 0 and 3 the host
# does, as after .item(), and on the others its stream.
shardsim_plan: 1
title: opposite orders with a wait between
cluster: {gpus_per_node: 4}
comms:
  - {name: tensor, members: 0-1, offsets: [0, 2]}
  - {name: data, members: [0, 2], offsets: 0-1}
streams: [default, side]
programs:
  - ranks: [0, 3]
    ops:
      - {op: all_reduce, comm: tensor, numel: 1000}
      - {op: record, event: first}
      - {op: host_wait, event: first}
      - {op: all_reduce, comm: data, numel: 3000, stream: side}
  - ranks: [1, 2]
    ops:
      - {op: all_reduce, comm: data, numel: 3000, stream: side}
      - {op: record, event: first, stream: side}
      - {op: wait, event: first}
      - {op: all_reduce, comm: tensor, numel: 1000}
