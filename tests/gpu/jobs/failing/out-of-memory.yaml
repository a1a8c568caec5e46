title: A tensor that no GPU holds
model: {config: ../model.json}
cluster: {gpus_per_node: 2}
parallel: {api: fsdp2, wrap: {classes: [LlamaDecoderLayer]}}
program: [step, {all_reduce: {numel: 200_000_000_000}}]
