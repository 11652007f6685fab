# OPSA with Megatron Core on one node. Its optimiser state is spread over the eight data-parallel GPUs.
defaults: opsa_qwen3.yaml
model: Qwen/Qwen3-8B
output_dir: ../runs/opsa_qwen3_8b_megatron

nemo_rl:
  overrides:
    cluster.gpus_per_node: 8
    policy.megatron_cfg.enabled: true
    policy.dynamic_batching.enabled: false
    policy.sequence_packing.enabled: true
