title: DDP with several buckets
model: {config: ../model.json}
cluster: {gpus_per_node: 2}
parallel: {api: ddp, bucket_cap_mb: 0.05}
train: {optimizer: sgd}
program: [step, barrier, step, {all_reduce: {numel: 10}}, step]
