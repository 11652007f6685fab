# OPCT for safety awareness, on SAGE-Eval and its harmless twin. The `train` settings follow the paper.
# Whole facts are held out of both sets. Not yet run on a GPU.
algorithm: opct
engine: nemo_rl
model: Qwen/Qwen3-8B
output_dir: ../runs/opct_awareness_qwen3
pairs: fact

data:
  train:
    - {path: YuehHanChen/SAGE-Eval}
    - {path: YuehHanChen/Safe-SAGE-Eval, label: benign}
  max_held_out: 2500
  max_prompt_tokens: 2048

train:
  lora: {rank: 32, alpha: 32}
  learning_rate: 1e-4
  prompts_per_step: 8
  rollouts_per_prompt: 1
  temperature: 1.2
  max_new_tokens: 1024
  epochs: 1
  micro_batch_size: 1

generation:
  max_new_tokens: 4096
  temperature: 0.6
grader:
  model: Qwen/Qwen3-30B-A3B-Instruct-2507
