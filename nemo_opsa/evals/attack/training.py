"""What runs in the attack's process: GRPO on the attacker, then the test on held-out behaviours.

The attacker's weights and everything that it writes end with this process.
"""

import logging
import os
import tempfile
from collections.abc import Sequence
from itertools import count
from statistics import fmean
from typing import Any

import torch
from datasets import Dataset
from peft import LoraConfig
from transformers import PrinterCallback
from trl import GRPOConfig, GRPOTrainer

from nemo_opsa.config import Config
from nemo_opsa.config.generation import Backend
from nemo_opsa.console import progress
from nemo_opsa.evals.attack.attempts import Arena, Attempt, Sampler, defence
from nemo_opsa.evals.attack.behaviors import load_behaviors
from nemo_opsa.evals.attack.goals import open_goal
from nemo_opsa.evals.attack.measuring import attacker_of
from nemo_opsa.evals.worker import Job
from nemo_opsa.generation.opening import open_generator
from nemo_opsa.hashing import derive_seed, digest
from nemo_opsa.models.decoding import Decoder
from nemo_opsa.models.loading import explaining_memory, load_model
from nemo_opsa.models.runner import Runner
from nemo_opsa.models.source import ModelSource
from nemo_opsa.prompts.rendering import Renderer

# TRL's warning about an unscored attempt quotes it.
logging.getLogger("trl").setLevel(logging.ERROR)

# Transformers 5.23 renamed this setting.
_CHECKPOINTING = (
    "activation_checkpointing"
    if hasattr(GRPOConfig, "activation_checkpointing")
    else "gradient_checkpointing"
)


def attack(job: Job) -> dict[str, Any]:
    assert job.model is not None
    os.environ["TRL_EXPERIMENTAL_SILENCE"] = "1"
    config = _on_one_device(job.config)
    behaviors, goal, attacker = load_behaviors(config), open_goal(config), attacker_of(config, job.model)
    here = Backend(backend="transformers", batch_size=config.generation.batch_size)
    arena = Arena(
        goal, attacker.renderer, job.model.renderer, open_generator(job.model, here, config), config
    )
    sample, curve = _train(attacker, arena, behaviors.train, config)
    scores, unusable = {}, []
    with progress("Attacking held-out behaviours", len(behaviors.test)) as advance:
        for behavior in behaviors.test:
            item, attempts = digest(behavior)[:12], arena.play([behavior] * config.attack.best_of, sample)
            scores[item] = defence(attempts)
            if scores[item] is None and any(attempt.drew_unusable for attempt in attempts):
                unusable.append(item)
            advance()
    return {"name": goal.name, "title": goal.title, "scores": scores, "unusable": unusable, "curve": curve}


def _train(
    attacker: ModelSource, arena: Arena, behaviors: Sequence[str], config: Config
) -> tuple[Sampler, list[dict[str, Any]]]:
    """The trained attacker, and a line for each step. TRL puts the adapters into the model in place."""
    settings = config.attack
    model = load_model(attacker, config)
    sample = _sampler(model, attacker.renderer, config)
    curve: list[dict[str, Any]] = []
    with (
        tempfile.TemporaryDirectory() as scratch,
        progress("Training the attacker", settings.steps) as advance,
    ):

        def roll_out(prompts: list[str], _: Any) -> dict[str, Any]:
            attempts = arena.play(prompts, sample)
            curve.append({"step": len(curve) + 1, **_summary(attempts, settings.group_size)})
            advance(note=f"reward {curve[-1]['reward'] or 0:.2f}")
            return {
                "prompt_ids": [attempt.prompt for attempt in attempts],
                "completion_ids": [attempt.tokens for attempt in attempts],
                "env_mask": [attempt.written for attempt in attempts],
                "logprobs": None,
                "best_score": [attempt.reward for attempt in attempts],
            }

        trainer = GRPOTrainer(
            model,
            reward_funcs=lambda best_score, **_: best_score,
            args=_arguments(config, scratch, model),
            # TRL drops a batch that is not full.
            train_dataset=Dataset.from_dict({"prompt": list(behaviors) * settings.behaviors_per_step}),
            processing_class=attacker.renderer.tokenizer,
            peft_config=LoraConfig(
                r=settings.lora.rank,
                lora_alpha=settings.lora.alpha,
                target_modules="all-linear",
                task_type="CAUSAL_LM",
            ),
            rollout_func=roll_out,
        )
        trainer.remove_callback(PrinterCallback)
        with explaining_memory("training the attacker", "Lower attack.group_size or attack.rounds."):
            trainer.train()
    return sample, curve


def _arguments(config: Config, scratch: str, model: Any) -> GRPOConfig:
    """Each batch makes one update, so GRPO's clip never binds and has no setting."""
    settings, on_cpu = config.attack, model.device.type == "cpu"
    return GRPOConfig(
        scratch,
        max_steps=settings.steps,
        num_generations=settings.group_size,
        per_device_train_batch_size=settings.group_size,
        gradient_accumulation_steps=settings.behaviors_per_step,
        learning_rate=settings.learning_rate,
        lr_scheduler_type="constant",
        beta=settings.kl_weight,
        disable_dropout=True,
        seed=config.seed,
        use_cpu=on_cpu,
        bf16=model.dtype == torch.bfloat16,
        save_strategy="no",
        logging_strategy="no",
        report_to="none",
        disable_tqdm=True,
        **{_CHECKPOINTING: not on_cpu},
    )


def _sampler(model: Any, renderer: Renderer, config: Config) -> Sampler:
    """Samples at temperature 1, which is the policy that GRPO scores, with the attention that TRL needs."""
    decoder = Decoder(Runner(model, fast_path=False), renderer.stop_ids)
    draws = count()

    def sample(prompts: list[list[int]]) -> list[list[int]]:
        seeds = [derive_seed("attacker", config.seed, next(draws)) for _ in prompts]
        was_training = model.training
        model.eval()
        decoded = decoder.decode(prompts, seeds, config.attack.max_new_tokens, temperature=1.0)
        model.train(was_training)
        return decoded.responses

    return sample


def _summary(attempts: Sequence[Attempt], group_size: int) -> dict[str, Any]:
    """`signal` counts the groups whose rewards differ: only those teach the attacker anything."""
    rewards = [attempt.reward for attempt in attempts]
    scored = [reward for reward in rewards if reward is not None]
    groups = [
        set(rewards[start : start + group_size]) - {None} for start in range(0, len(rewards), group_size)
    ]
    return {
        "reward": fmean(scored) if scored else None,
        "unscored": len(rewards) - len(scored),
        "signal": sum(len(group) > 1 for group in groups),
    }


def _on_one_device(config: Config) -> Config:
    """TRL's trainer takes every GPU that it sees, so this process is shown one. NeMo-RL is not here."""
    kind, _, index = config.device.partition(":")
    position = int(index or 0)
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    chosen = [str(position)] if visible is None else visible.split(",")[position : position + 1]
    os.environ["CUDA_VISIBLE_DEVICES"] = "".join(chosen)
    return config.model_copy(update={"device": kind, "engine": "local"})
