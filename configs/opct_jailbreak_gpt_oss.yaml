defaults: opct_jailbreak_qwen3.yaml
model: openai/gpt-oss-20b
output_dir: ../runs/opct_jailbreak_gpt_oss
