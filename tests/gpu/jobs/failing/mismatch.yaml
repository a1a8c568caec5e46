title: Rank 0 alone saves, and gathers while the other waits in a barrier
model: {config: ../model.json}
cluster: {gpus_per_node: 2}
parallel: {api: fsdp2, wrap: {classes: [LlamaDecoderLayer]}}
program: [step, {save_model: {type: full, ranks: 0}}, barrier]
