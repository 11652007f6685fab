"""Text generation behind one protocol: Transformers, vLLM, NeMo-RL's workers or a server."""

from nemo_opsa.generation.opening import BACKENDS, open_generator
from nemo_opsa.generation.protocol import Completion, Generator, Prompt, Sampling

__all__ = ["BACKENDS", "Completion", "Generator", "Prompt", "Sampling", "open_generator"]
