torch: 2.7.1
transformers: 4.52.3
model:
  config:
    model_type: gpt2
    architectures: [GPT2ForSequenceClassification]
    n_embd: 8
    n_inner: 28
    n_layer: 2
    n_head: 2
    vocab_size: 68
    n_positions: 40
    pad_token_id: 0
  dtype: fp16
  trainable: [transformer.h.0.*, transformer.h.1.*]
cluster: {nodes: 1, gpus_per_node: 2}
parallel:
  api: fsdp1
  strategy: full_shard
  wrap:
    classes: [GPT2Block]
    names: [transformer]
  mixed_precision: {param: fp32}
  use_orig_params: true
train: {seq_len: 8, activation_checkpointing: true}
program:
- step
- save_optimizer: {type: full, offload_to_cpu: true, rank0_only: true}
- step:
    skip:
      modules: [transformer.h.1.mlp]
- step
