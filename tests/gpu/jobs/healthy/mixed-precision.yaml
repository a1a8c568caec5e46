title: bf16 gathers and reductions of fp32 shards
model: {config: ../model.json}
cluster: {gpus_per_node: 3}
parallel:
  api: fsdp1
  wrap: {classes: [LlamaDecoderLayer]}
  mixed_precision: {param: bf16, reduce: bf16}
