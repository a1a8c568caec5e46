# Source: the pull request below: with a module for each expert, each rank's tokens reach different
# experts, and backward hangs in a reduce-scatter. The cause is confirmed.
# Assumed: a small Mixtral in place of Qwen3-30B-A3B, the expert that is missed, and the cluster.
title: An expert gets no token on one rank
source: https://github.com/THUDM/slime/pull/1010
torch: 2.7.1
transformers: 4.52.3
model:
  config:
    model_type: mixtral
    hidden_size: 2048
    intermediate_size: 768
    num_hidden_layers: 12
    num_attention_heads: 32
    num_key_value_heads: 4
    num_local_experts: 16
    num_experts_per_tok: 2
    vocab_size: 151936
  dtype: bf16
cluster: {gpu: H100, gpus_per_node: 4}
parallel:
  api: fsdp2
  wrap: {classes: [MixtralDecoderLayer]}
train: {batch: 1, seq_len: 1024}
program:
  - step: {skip: {modules: ["*.experts.5"], ranks: 1}}
expect:
  kind: collective_mismatch
  calls:
    - {ranks: [0, 2, 3], op: reduce_scatter}
    - {ranks: [1], op: reduce_scatter}
