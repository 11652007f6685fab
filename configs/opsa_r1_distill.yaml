# OPSA on a model whose chat template always opens its reasoning.
defaults: opsa_qwen3.yaml
model: deepseek-ai/DeepSeek-R1-Distill-Qwen-1.5B
output_dir: ../runs/opsa_r1_distill
