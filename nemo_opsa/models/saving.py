"""A trained model as a folder that Transformers and vLLM load."""

from pathlib import Path

from safetensors import SafetensorError
from transformers import GenerationConfig, PreTrainedModel

from nemo_opsa.errors import OpsaError
from nemo_opsa.models.loading import no_progress_bars
from nemo_opsa.models.source import ModelSource
from nemo_opsa.runs.files import atomic_directory


def save_model(model: PreTrainedModel, source: ModelSource, folder: Path) -> None:
    """With its generation config and `source`'s tokenizer. The folder appears whole, or not at all."""
    # Transformers loads sampling defaults that it refuses to save, so they are written separately.
    defaults, model.generation_config = model.generation_config, GenerationConfig()
    try:
        with atomic_directory(folder) as partial, no_progress_bars():
            model.save_pretrained(partial)
            defaults.to_json_file(partial / "generation_config.json")
            source.renderer.tokenizer.save_pretrained(partial)
    except (OSError, SafetensorError) as error:
        raise OpsaError(
            f"Cannot save {folder}: {error}. Free some space, and run the same command."
        ) from error
    finally:
        model.generation_config = defaults
