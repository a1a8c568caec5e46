# Hybrid sharding on 2,048 nodes: shards inside a node, and replicas across the nodes.
shardsim_plan: 1
title: 16,384 GPUs
cluster: {nodes: 2048, gpus_per_node: 8}
comms:
  - {name: shard, members: 0-7, offsets: "0-16383:8"}
  - {name: replica, members: "0-16383:8", offsets: 0-7}
programs:
  - ops:
      - {op: all_gather, comm: shard, numel: 16}
      - {op: reduce_scatter, comm: shard, numel: 16}
      - {op: all_reduce, comm: replica, numel: 16}
