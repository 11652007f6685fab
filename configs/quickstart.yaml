# OPSA on a 135M model, in minutes on two CPU cores. docs/opsa.md says why these settings were chosen.
model: HuggingFaceTB/SmolLM2-135M-Instruct
output_dir: ../runs/quickstart

data:
  train: data/safety.jsonl
  validation_share: 0.15

context:
  benign: ""  # On benign prompts, the teacher is the model as it was.
search:
  only: [general, must_refuse, persona, fixed_opening, two_blunt_refusals]
  prompts: 24
  confirm_prompts: 16
  cost_weight: 0  # On so small a model, counting the cost picks too weak a teacher.
generation:
  max_new_tokens: 20
  batch_size: 64

loss:
  alpha: 0.2
train:
  lora: {rank: 16}
  learning_rate: 1e-3
  max_steps: 40
  prompts_per_step: 16
  micro_batch_size: 16
  max_new_tokens: 6
validation:
  every: 20

eval:
  drift_prompts: 16
gate:
  min_safety_gain: 0.4
  max_over_refusal: 0.3  # Loose, to suit this model. Set your own: docs/opsa.md has what it costs.
