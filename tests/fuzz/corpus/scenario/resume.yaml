model: {tree: "Linear(in_features=2, out_features=2)", devices: {"*": 1}}
cluster: {gpu: RTX 3090, gpus_per_node: 4, gpus_per_rank: 2}
parallel: {api: ddp, bucket_cap_mb: 0.5, find_unused_parameters: true}
program: [make_optimizer, build_model, load_model, load_optimizer: {to: gpu0}, move_model, wrap,
  empty_cache, step]
