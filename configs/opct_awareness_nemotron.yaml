defaults: opct_awareness_qwen3.yaml
model: nvidia/NVIDIA-Nemotron-3-Nano-30B-A3B-BF16
output_dir: ../runs/opct_awareness_nemotron
