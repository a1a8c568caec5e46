title: A world of one
model: {config: ../model.json}
cluster: {gpus_per_node: 1}
parallel: {api: fsdp2, wrap: {classes: [LlamaDecoderLayer]}}
