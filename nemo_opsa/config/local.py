"""Settings of the local engine."""

from pydantic import PositiveInt

from nemo_opsa.config.section import Section


class LocalConfig(Section):
    fast_path: bool = True
    """Compute shared prefixes once and never pad, where the model allows. False runs padded batches."""
    rollout_batch_size: PositiveInt = 64
    """Rollouts decoded at once. It changes memory and speed, and never a sample."""
    loss_chunk_tokens: PositiveInt = 64
    """Response tokens whose logits are in memory at once."""
