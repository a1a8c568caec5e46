# Every kind of call, on communicators whose members are in no order. Roots and peers are indices
# into those lists. The long calls take several chunks of the simulator's reductions.
shardsim_plan: 1
title: communicators in odd order
cluster: {gpus_per_node: 4}
comms:
  - {name: shuffled, members: [2, 0, 3, 1]}
  - {name: ends, members: [3, 0]}
  - {name: alone, members: 0, offsets: 0-3}
programs:
  - ranks: 0
    ops:
      - &gather {op: all_gather, comm: shuffled, numel: 1001, dtype: bf16}
      - &scatter {op: reduce_scatter, comm: shuffled, numel: 70001}
      - &average {op: all_reduce, comm: shuffled, numel: 300001, reduction: avg}
      - &broadcast {op: broadcast, comm: shuffled, root: 2, numel: 777, dtype: uint8}
      - &reduce {op: reduce, comm: shuffled, root: 3, numel: 40000, dtype: int64, reduction: max}
      - &exchange {op: all_to_all, comm: shuffled, numel: 4000, dtype: fp16}
      - {op: all_gather, comm: ends, numel: 5, splits: [9, 5]}
      - {op: send, comm: ends, peer: 0, numel: 123, dtype: int32}
      - {op: barrier, comm: shuffled}
  - ranks: 3
    ops:
      - *gather
      - *scatter
      - *average
      - *broadcast
      - *reduce
      - *exchange
      - {op: all_gather, comm: ends, numel: 9, splits: [9, 5]}
      - {op: recv, comm: ends, peer: 1, numel: 123, dtype: int32}
      - {op: barrier, comm: shuffled}
  - ranks: 1-2
    ops:
      - *gather
      - *scatter
      - *average
      - *broadcast
      - *reduce
      - *exchange
      - group_start
      - {op: send, comm: alone, peer: 0, numel: 50}
      - {op: recv, comm: alone, peer: 0, numel: 50}
      - group_end
      - {op: barrier, comm: shuffled}
