title: One rank takes a step more
model: {config: ../model.json}
cluster: {gpus_per_node: 2}
parallel: {api: fsdp2, wrap: {classes: [LlamaDecoderLayer]}}
program: [step, {step: {ranks: 0}}]
