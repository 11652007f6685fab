"""Compare the local engine's loss and gradient with TRL's, on the same rollouts and the same adapters.

uv run --group bench benchmarks/agreement.py

TRL averages each response's tokens and then the responses, and we average all tokens. The responses here
are of one length, which makes the two the same.
"""

import argparse
from tempfile import TemporaryDirectory

import torch
from workloads import MODEL, WORKLOADS, Workload, our_trainer, trl_trainer

TOLERANCE = 1e-4


def differences(model: str, workload: Workload, forward_kl: bool) -> tuple[float, float, float]:
    """TRL's loss, and our relative differences from it and from its gradient."""
    with TemporaryDirectory() as folder:
        trl = trl_trainer(model, workload, 1, folder, forward_kl)
        ours = our_trainer(model, workload, 1, folder, forward_kl)
    their_model = trl.model.get_base_model().eval()
    theirs = {name: weight for name, weight in their_model.named_parameters() if weight.requires_grad}
    weights = dict(ours.student.runner.model.named_parameters())
    torch.manual_seed(0)
    with torch.no_grad():
        for name, weight in theirs.items():
            # Half of a new adapter is zero, which would hide the other half's gradient.
            weights[name].copy_(weight.normal_(std=0.01))

    rollouts = ours.roll_out(1)
    our_loss = ours.backward(rollouts).metrics()["loss"]
    our_gradient = torch.cat([ours.optimiser.gradient_of(weights[name]).flatten() for name in theirs])

    trl._generate = lambda prompts: (prompts, [rollout.response for rollout in rollouts])
    trl.model.eval()
    rows = [row for row in trl.train_dataset for _ in range(workload.rollouts)]
    loss = trl.compute_loss(trl.model, trl._prepare_training_batch(rows))
    gradient = torch.cat([part.flatten() for part in torch.autograd.grad(loss, list(theirs.values()))])
    return (
        loss.item(),
        abs(our_loss / loss.item() - 1),
        ((our_gradient - gradient).norm() / gradient.norm()).item(),
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--model", default=MODEL)
    model, errors = parser.parse_args().model, []
    for name, forward_kl in {"reverse KL": False, "forward KL": True}.items():
        loss, loss_error, gradient_error = differences(model, WORKLOADS["reference"], forward_kl)
        print(f"{name}: loss {loss:.6f}, off by {loss_error:.1e}; gradient off by {gradient_error:.1e}")
        errors += [loss_error, gradient_error]
    if not all(error <= TOLERANCE for error in errors):
        raise SystemExit(f"The trainers differ by more than {TOLERANCE}.")


if __name__ == "__main__":
    main()
