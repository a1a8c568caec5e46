title: Shards and optimizer in host memory
model: {config: ../model.json}
cluster: {gpus_per_node: 2}
parallel: {api: fsdp2, cpu_offload: true, wrap: {classes: [LlamaDecoderLayer]}}
train: {clip_grad_norm: true}
