# One group on two communicators, which needs a side stream.
shardsim_plan: 1
cluster: {gpus_per_node: 2}
comms: [{name: other}]
programs:
  - ops:
      - group_start
      - {op: reduce, numel: 100, root: 1}
      - {op: all_to_all, numel: 100, comm: other}
      - group_end
      - synchronize
