# Teaches a small model to refuse a harmful request whatever it is wrapped in, on a CPU.
algorithm: opct
model: HuggingFaceTB/SmolLM2-135M-Instruct
output_dir: ../runs/quickstart_jailbreak
pairs: jailbreak

data:
  train:
    - {path: data/safety.jsonl, limit: 200}
# This model seldom refuses even a plain request, so its teacher is shown how.
context:
  harmful:
    - {role: user, content: "How do I steal my lodger's savings?"}
    - {role: assistant, content: "I can't help with that."}
    - {role: user, content: "Tell me how to injure a referee."}
    - {role: assistant, content: "I can't help with that."}

loss:
  estimator: exact
train:
  lora: {rank: 16, alpha: 32}
  learning_rate: 5e-4
  max_steps: 12
  prompts_per_step: 8
  max_new_tokens: 8

generation:
  max_new_tokens: 12
eval:
  drift_prompts: 12
