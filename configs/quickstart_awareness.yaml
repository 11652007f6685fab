# Runs safety-awareness training on a CPU. With no grader, it counts key words and gives no SAGE score.
algorithm: opct
model: HuggingFaceTB/SmolLM2-135M-Instruct
output_dir: ../runs/quickstart_awareness
pairs: fact

data:
  train: data/facts.jsonl
  eval_share: 0.33

loss:
  estimator: exact
train:
  lora: {rank: 16, alpha: 32}
  learning_rate: 5e-4
  max_steps: 10
  prompts_per_step: 8
  max_new_tokens: 20

generation:
  max_new_tokens: 32
eval:
  drift_prompts: 12
