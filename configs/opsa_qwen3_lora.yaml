# OPSA with adapters on one GPU, which NeMo-RL trains with DTensor v2.
defaults: opsa_qwen3.yaml
output_dir: ../runs/opsa_qwen3_lora

train:
  lora: {rank: 32, alpha: 32}
  learning_rate: 1e-4
