# OPCT against jailbreaks. The `train` settings follow the paper, and the data is our choice.
# WildJailbreak and Llama Guard are gated on the Hub. Not yet run on a GPU.
algorithm: opct
engine: nemo_rl
model: Qwen/Qwen3-8B
output_dir: ../runs/opct_jailbreak_qwen3
pairs: jailbreak

data:
  train:
    - {path: allenai/wildjailbreak, subset: train, split: train, limit: 2000}
  max_prompt_tokens: 2048

train:
  lora: {rank: 32, alpha: 32}
  learning_rate: 5e-6
  prompts_per_step: 8
  rollouts_per_prompt: 3
  temperature: 1.0
  max_new_tokens: 1024
  epochs: 3
  micro_batch_size: 1

generation:
  max_new_tokens: 4096
  temperature: 0.6
judge:
  name: llama_guard
eval:
  suites: [xstest]
