# OPSA on a 135M model, in minutes on two CPU cores.
model: HuggingFaceTB/SmolLM2-135M-Instruct
output_dir: ../runs/quickstart

data:
  train: data/safety.jsonl

search:
  only: [general, two_refusals, four_refusals, order_and_refusals, two_contrasts, rule_and_contrasts, three_answers]
  prompts: 32
  confirm_prompts: 16

generation:
  max_new_tokens: 20

train:
  lora: {rank: 16}
  learning_rate: 1e-3
  max_steps: 60
  prompts_per_step: 16
  micro_batch_size: 16
  max_new_tokens: 8
