"""The loss, the optimiser and the rollouts. Both engines read these."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from nemo_opsa.config.section import Section


class LossConfig(Section):
    alpha: float = Field(0.5, ge=0, le=1)
    """For `opsa`, the weight of forward KL. The rest goes to reverse KL."""
    top_k: PositiveInt | None = 512
    """Compare the teacher's k likeliest tokens. Null is the whole vocabulary, on the local engine only."""
    tail: Literal["bucket", "renormalize"] = "bucket"
    """The tokens outside the top k count as one more outcome, or are ignored."""
    estimator: Literal["sampled", "exact"] = "sampled"
    """For `opct`, estimate reverse KL from the sampled token, or compute it in closed form."""
    train_on_reasoning: bool = True
    """Whether the tokens of a response's reasoning carry loss."""


class LoraConfig(Section):
    rank: PositiveInt = 16
    """The rank of the adapters, which go on every linear layer but the output."""
    alpha: PositiveInt = 32
    """An adapter's output is scaled by `alpha / rank`."""


class TrainConfig(Section):
    max_steps: PositiveInt | None = None
    """The number of steps. If unset, `train.epochs` decides."""
    epochs: PositiveFloat = 1
    """Passes over the training pairs."""
    prompts_per_step: PositiveInt = 8
    """Pairs in each step."""
    rollouts_per_prompt: PositiveInt = 1
    """Responses to each of those pairs."""
    max_new_tokens: PositiveInt = 256
    """The longest response in training."""
    temperature: PositiveFloat = 1.0
    """For sampling. Both models' logits are divided by it before any KL."""
    learning_rate: PositiveFloat = 1e-5
    """AdamW's peak rate."""
    schedule: Literal["cosine", "constant"] = "cosine"
    """What the rate does after the warm-up."""
    warmup_share: float = Field(0.1, ge=0, lt=1)
    """The share of the steps over which the rate rises."""
    weight_decay: NonNegativeFloat = 0.0
    """AdamW's weight decay."""
    max_grad_norm: PositiveFloat = 1.0
    """The gradient is clipped to this norm."""
    lora: LoraConfig | None = None
    """Train adapters. If unset, every weight is trained."""
    micro_batch_size: PositiveInt = 8
    """Responses in one forward pass. It changes memory and speed, and never the gradient."""
    gradient_checkpointing: bool = False
    """Recompute activations, to save memory."""
    save_every: PositiveInt = 50
    """Steps between checkpoints."""
    time_limit_minutes: PositiveFloat | None = None
    """Save and exit with status 4 after training for this long."""


class LoggingConfig(Section):
    tensorboard: bool = False
    """Also write metrics to `tensorboard/` in the run folder."""
    wandb_project: str | None = None
    """Also send metrics to this Weights & Biases project."""
