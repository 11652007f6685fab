defaults: opct_awareness_qwen3.yaml
model: meta-llama/Llama-3.1-8B-Instruct
output_dir: ../runs/opct_awareness_llama
