"""Measure the memory that the loss and its gradient need, beyond the weights and their gradients.

uv run benchmarks/loss_memory.py

The figure is how far peak resident memory rises once two output layers exist, the student's with its
gradient. It includes both models' hidden states, and the gradient of the student's.
"""

import argparse

from isolation import in_new_process, peak_gigabytes

VOCABULARY = 151_936


def extra_gigabytes(tokens: int, hidden_size: int, top_k: int | None) -> float:
    import torch

    from nemo_opsa.config import Config
    from nemo_opsa.engines.local.loss import ChunkedLoss, Tally
    from nemo_opsa.engines.local.optimiser import Optimiser
    from nemo_opsa.models.output import OutputLayer
    from nemo_opsa.objectives import MixedKL

    config = Config.model_validate({"model": "none", "loss": {"top_k": top_k}})
    student, teacher = (torch.nn.Linear(hidden_size, VOCABULARY, bias=False) for _ in range(2))
    optimiser = Optimiser(student, config.train)
    optimiser.gradient_of(student.weight)
    objective = MixedKL(config.loss.alpha)
    loss = ChunkedLoss(objective, config, OutputLayer(student), OutputLayer(teacher), optimiser.gradient_of)

    before = peak_gigabytes()
    states = torch.randn(tokens, hidden_size, requires_grad=True), torch.randn(tokens, hidden_size)
    loss.backward(*states, torch.randint(VOCABULARY, (tokens,)), Tally([tokens]))
    return peak_gigabytes() - before


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--tokens", type=int, nargs="+", default=[8192, 16384])
    parser.add_argument("--hidden-size", type=int, default=64, help="Qwen3-0.6B has 1024, which takes longer")
    parser.add_argument("--top-k", type=int, help="the whole vocabulary, if not given")
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    for tokens in options.tokens:
        extra = in_new_process(options.threads, extra_gigabytes, tokens, options.hidden_size, options.top_k)
        print(f"{tokens:,} tokens: {extra:.2f} GB (all logits: {tokens * VOCABULARY * 4e-9:.2f} GB a model)")


if __name__ == "__main__":
    main()
