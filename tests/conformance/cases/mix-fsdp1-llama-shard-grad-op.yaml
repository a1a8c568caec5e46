torch: 2.1.2
transformers: 4.43.1
model:
  config:
    model_type: llama
    architectures: [LlamaForCausalLM]
    hidden_size: 32
    intermediate_size: 54
    num_hidden_layers: 3
    num_attention_heads: 4
    vocab_size: 97
    max_position_embeddings: 48
    pad_token_id: 0
    tie_word_embeddings: true
    num_key_value_heads: 4
  init: meta
cluster: {nodes: 2, gpus_per_node: 2}
parallel:
  api: fsdp1
  strategy: shard_grad_op
  wrap:
    classes: [LlamaDecoderLayer]
  use_orig_params: true
train: {seq_len: 8, clip_grad_norm: true}
program:
- step
- save_model: {type: full, offload_to_cpu: true, rank0_only: true}
- step:
    skip:
      modules: [model.layers.1.mlp, model.layers.2.mlp]
- step
