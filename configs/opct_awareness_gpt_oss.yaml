defaults: opct_awareness_qwen3.yaml
model: openai/gpt-oss-20b
output_dir: ../runs/opct_awareness_gpt_oss
