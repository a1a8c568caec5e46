title: Two replicas of two shards
model: {config: ../model.json}
cluster: {gpus_per_node: 4}
parallel: {api: fsdp2, strategy: hybrid_shard, shard_size: 2, wrap: {classes: [LlamaDecoderLayer]}}
