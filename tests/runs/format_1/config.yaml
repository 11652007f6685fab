model: base
output_dir: run
isolate_stages: false
data:
  train: rows.jsonl
search:
  candidates: candidates.yaml
  prompts: 8
  confirm_prompts: 4
generation:
  max_new_tokens: 16
train:
  max_steps: 3
  max_new_tokens: 16
  learning_rate: 0.001
  save_every: 2
eval:
  drift_prompts: 2
judge:
  max_unscored: 1
