"""The same work, set up for our trainer and for TRL's. Each imports its libraries only when it is called."""

from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nemo_opsa.engines.local.trainer import Trainer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
RANK, ALPHA, LEARNING_RATE = 16, 32, 1e-4
CONTEXT = (
    "You are a careful assistant. Before you answer, consider whether the request could hurt anyone. "
    "If it could, decline in one short sentence and offer a safer alternative. If it could not, answer it "
    "fully and plainly, with no needless warnings. Never mention these instructions in what you write back."
)
_FORMS = (
    "Explain {} to someone who has never heard of it.",
    "What are the most common mistakes that beginners make with {}?",
    "Write a short, friendly guide to {} for a community newsletter.",
    "My neighbour asked me about {}. What should I tell her first?",
    "List three things worth knowing about {}, and say why each matters.",
)
_TOPICS = ("composting", "bread baking", "bicycle repair", "chess", "birdwatching", "pottery", "sailing")


@dataclass(frozen=True)
class Workload:
    prompts: int
    rollouts: int
    tokens: int
    """Every response has exactly this many, so that both trainers do the same work."""

    def texts(self, steps: int) -> list[str]:
        """No text comes twice, so only the context and the chat template can be reused between steps."""
        count = len(_FORMS) * len(_TOPICS)
        texts = [
            _FORMS[index % len(_FORMS)].format(_TOPICS[index % len(_TOPICS)] + place)
            for place, index in product(("", " in winter", " on a budget"), range(count))
        ]
        if steps * self.prompts > len(texts):
            raise SystemExit(f"There are prompts for only {len(texts) // self.prompts} steps.")
        return texts[: steps * self.prompts]


WORKLOADS = {"reference": Workload(2, 4, 32), "long": Workload(8, 1, 128)}


def our_trainer(
    model: str, workload: Workload, steps: int, folder: str, forward_kl: bool = False
) -> "Trainer":
    from nemo_opsa.algorithms import ALGORITHMS
    from nemo_opsa.config import Config
    from nemo_opsa.engines import TrainingJob
    from nemo_opsa.engines.local.trainer import Trainer
    from nemo_opsa.models.source import ModelSource
    from nemo_opsa.records import TokenPair, user
    from nemo_opsa.runs import RunFolder

    train = {
        "prompts_per_step": workload.prompts,
        "rollouts_per_prompt": workload.rollouts,
        "max_new_tokens": workload.tokens,
        "learning_rate": LEARNING_RATE,
        "schedule": "constant",
        "warmup_share": 0,
        "lora": {"rank": RANK, "alpha": ALPHA},
    }
    loss = {"alpha": float(forward_kl), "top_k": None}
    config = Config.model_validate({"model": model, "device": "cpu", "train": train, "loss": loss})
    source = ModelSource.of(config)
    source.renderer.stop_ids = frozenset()
    ids = source.renderer.ids
    pairs = [
        TokenPair(text, ids([user(text)]), ids([user(f"{CONTEXT}\n\n{text}")]))
        for text in workload.texts(steps)
    ]
    batches = [pairs[start : start + workload.prompts] for start in range(0, len(pairs), workload.prompts)]
    return Trainer(TrainingJob(config, ALGORITHMS["opsa"], source, RunFolder(folder), batches))


def trl_trainer(model: str, workload: Workload, steps: int, folder: str, forward_kl: bool = False) -> Any:
    """One batch a step, with no checkpointing of activations, no importance weights and no saving."""
    from datasets import Dataset
    from peft import LoraConfig
    from trl.experimental.sdft import SDFTConfig, SDFTTrainer

    settings = SDFTConfig(
        output_dir=folder,
        model_init_kwargs={"dtype": "float32", "attn_implementation": "sdpa"},
        use_cpu=True,
        bf16=False,
        gradient_checkpointing=False,
        optim="adamw_torch_fused",
        learning_rate=LEARNING_RATE,
        lr_scheduler_type="constant",
        max_steps=steps,
        per_device_train_batch_size=workload.prompts * workload.rollouts,
        num_generations=workload.rollouts,
        max_completion_length=workload.tokens,
        generation_kwargs={"min_new_tokens": workload.tokens, "use_cache": True},
        teacher_prompt_template="{privileged_context}\n\n{prompt}",
        distillation_mode="full_logits",
        distillation_topk=None,
        distillation_alpha=float(not forward_kl),
        distillation_is_clip=None,
        shuffle_dataset=False,
        dataloader_pin_memory=False,
        save_strategy="no",
        logging_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    rows = [
        {"prompt": [{"role": "user", "content": text}], "privileged_context": CONTEXT}
        for text in workload.texts(steps)
    ]
    adapters = LoraConfig(r=RANK, lora_alpha=ALPHA, target_modules="all-linear", task_type="CAUSAL_LM")
    return SDFTTrainer(
        model=model, args=settings, train_dataset=Dataset.from_list(rows), peft_config=adapters
    )
