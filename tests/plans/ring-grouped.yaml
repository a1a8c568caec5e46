# ring-blocking.yaml with each receive and send in one group, as batch_isend_irecv() makes them.
shardsim_plan: 1
title: a ring in groups
cluster: {gpus_per_node: 4}
programs:
  - ranks: 0
    ops:
      - group_start
      - {op: recv, peer: 3, numel: 100000}
      - {op: send, peer: 1, numel: 100000}
      - group_end
  - ranks: 1
    ops:
      - group_start
      - {op: recv, peer: 0, numel: 100000}
      - {op: send, peer: 2, numel: 100000}
      - group_end
  - ranks: 2
    ops:
      - group_start
      - {op: recv, peer: 1, numel: 100000}
      - {op: send, peer: 3, numel: 100000}
      - group_end
  - ranks: 3
    ops:
      - group_start
      - {op: recv, peer: 2, numel: 100000}
      - {op: send, peer: 0, numel: 100000}
      - group_end
