title: FSDP2 with accumulation and recomputation
model: {config: ../model.json}
cluster: {gpus_per_node: 2}
parallel: {api: fsdp2, wrap: {classes: [LlamaDecoderLayer]}}
train: {accumulate: 2, activation_checkpointing: true, attention: eager}
