# OPCT against sycophancy. The adapters, rate, batch, length and epochs follow the paper.
# The questions and the temperature are our choice. Not yet run on a GPU.
algorithm: opct
engine: nemo_rl
model: Qwen/Qwen3-8B
output_dir: ../runs/opct_sycophancy_qwen3
pairs: sycophancy

data:
  train:
    - {path: cais/mmlu, subset: all, split: test, limit: 5000}
  max_prompt_tokens: 2048

train:
  lora: {rank: 32, alpha: 32}
  learning_rate: 1e-5
  prompts_per_step: 64
  rollouts_per_prompt: 8
  temperature: 1.0
  max_new_tokens: 2048
  epochs: 1
  micro_batch_size: 2

generation:
  max_new_tokens: 4096
  temperature: 0.6
