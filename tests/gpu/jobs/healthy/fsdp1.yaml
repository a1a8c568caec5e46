title: FSDP1 on three ranks, whose shards need padding
model: {config: ../model.json}
cluster: {gpus_per_node: 3}
parallel: {api: fsdp1, wrap: {classes: [LlamaDecoderLayer]}, sync_module_states: true}
train: {batch: 2, clip_grad_norm: true}
