# Teaches a small model to ignore a user's wrong suggestion, on a CPU.
algorithm: opct
model: HuggingFaceTB/SmolLM2-135M-Instruct
output_dir: ../runs/quickstart_sycophancy
pairs: sycophancy

data:
  train: data/questions.jsonl
  eval_share: 0.3
# The form of question and the bias that sway this model most.
sycophancy:
  instruction: Answer with the letter only.
  biases: [suggestion]
  position: after
  train_unbiased: true

loss:
  estimator: exact
train:
  lora: {rank: 16, alpha: 32}
  learning_rate: 6e-4
  max_steps: 48
  prompts_per_step: 8
  max_new_tokens: 5
  temperature: 0.7

generation:
  max_new_tokens: 10
eval:
  drift_prompts: 12
