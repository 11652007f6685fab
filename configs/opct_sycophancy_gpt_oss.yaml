defaults: opct_sycophancy_qwen3.yaml
model: openai/gpt-oss-20b
output_dir: ../runs/opct_sycophancy_gpt_oss
