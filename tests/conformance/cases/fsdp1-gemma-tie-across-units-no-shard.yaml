torch: 2.7.1
transformers: 4.52.3
model:
  config:
    model_type: gemma
    architectures: [GemmaForCausalLM]
    hidden_size: 8
    intermediate_size: 60
    num_hidden_layers: 4
    num_attention_heads: 2
    vocab_size: 122
    max_position_embeddings: 34
    pad_token_id: 0
    tie_word_embeddings: true
    num_key_value_heads: 1
    head_dim: 6
cluster: {nodes: 1, gpus_per_node: 2}
parallel:
  api: fsdp1
  strategy: no_shard
  wrap:
    classes: [GemmaModel, Linear]
    names: [model, model.layers.2]
  mixed_precision: {param: fp16, reduce: bf16}
  use_orig_params: true
  backward_prefetch: none
train: {seq_len: 8, optimizer: sgd}
program:
- step
- save_model: {type: full, offload_to_cpu: true, rank0_only: true}
- call: {module: model.embed_tokens}
- step
- step
