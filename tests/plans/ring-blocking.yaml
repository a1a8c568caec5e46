# Every rank receives from the one before it and only then sends, so nobody ever sends.
shardsim_plan: 1
title: a ring of blocking receives
cluster: {gpus_per_node: 4}
programs:
  - ranks: 0
    ops:
      - {op: recv, peer: 3, numel: 100000}
      - {op: send, peer: 1, numel: 100000}
  - ranks: 1
    ops:
      - {op: recv, peer: 0, numel: 100000}
      - {op: send, peer: 2, numel: 100000}
  - ranks: 2
    ops:
      - {op: recv, peer: 1, numel: 100000}
      - {op: send, peer: 3, numel: 100000}
  - ranks: 3
    ops:
      - {op: recv, peer: 2, numel: 100000}
      - {op: send, peer: 0, numel: 100000}
