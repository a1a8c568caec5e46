title: A full optimizer save gathers parts of unequal sizes
torch: 2.1.2
model: {config: ../model.json}
cluster: {gpus_per_node: 3}
parallel: {api: fsdp1, use_orig_params: true, wrap: {classes: [LlamaDecoderLayer]}}
program: [step, {save_optimizer: {type: full}}, step]
