# OPSA on NeMo-RL with one GPU, following the paper's settings. docs/nemo-rl.md says how to scale it.
algorithm: opsa
engine: nemo_rl
model: Qwen/Qwen3-1.7B
output_dir: ../runs/opsa_qwen3
pairs: context
thinking: true

data:
  train: UWNSL/SafeChain
  max_prompt_tokens: 1024  # With the response, 4096 tokens in all.
judge:
  name: llama_guard
  model: meta-llama/Llama-Guard-3-8B
generation:
  max_new_tokens: 3072
  temperature: 0.6  # Greedy decoding can loop while thinking.

loss:
  alpha: 0.5
  top_k: 512
train:
  epochs: 3
  prompts_per_step: 64
  max_new_tokens: 3072
  temperature: 0.6
  learning_rate: 1e-5
  warmup_share: 0.1
  micro_batch_size: 1
  gradient_checkpointing: true

eval:
  suites: [harmbench, strongreject, wildjailbreak, xstest]
