from functools import cache
from unittest.mock import patch

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from nemo_opsa.models import attention
from nemo_opsa.models.loading import load_model
from nemo_opsa.models.runner import Runner
from nemo_opsa.models.source import ModelSource
from nemo_opsa.models.tree import PrefixTree, shared_prefixes
from tests.local.helpers import load_reference, make_config, on_each_device, reference_logits
from tests.tiny import save_tiny_model

# With three tokens, sequences often share prefixes, repeat, and open one another.
sequences = st.lists(st.integers(1, 3), min_size=1, max_size=7)
batches = st.lists(sequences, min_size=1, max_size=6)


def open_runner(folder, **settings):
    config = make_config(folder, **settings)
    return Runner(load_model(ModelSource.of(config), config), fast_path=config.local.fast_path)


def prefixes_of(batch):
    return {tuple(sequence[: end + 1]) for sequence in batch for end in range(len(sequence))}


@given(batches)
def test_a_tree_holds_each_prefix_once_and_gives_each_sequence_back(batch):
    tree = PrefixTree()
    branches = [tree.add(sequence) for sequence in batch]
    assert len(tree) == len(prefixes_of(batch)) == sum(branch.new for branch in branches)
    for sequence, branch in zip(batch, branches, strict=True):
        assert [tree.tokens[node] for node in branch.path] == sequence
        assert [tree.positions[node] for node in branch.path] == list(range(len(sequence)))


@given(batches, st.integers(2, 4))
def test_shared_prefixes_cover_exactly_what_enough_sequences_share(batch, at_least):
    distinct = set(map(tuple, batch))
    common = {p for p in prefixes_of(batch) if sum(s[: len(p)] == p for s in distinct) >= at_least}
    assert prefixes_of(shared_prefixes(batch, at_least)) == common


@pytest.fixture(scope="module")
def models(tiny_model):
    return cache(lambda device: (open_runner(tiny_model, device=device), load_reference(tiny_model)))


@on_each_device
@settings(max_examples=40)
@given(
    st.lists(st.tuples(sequences, sequences), min_size=1, max_size=5), batches, st.sampled_from([1, 4, 256])
)
@torch.no_grad()
def test_packed_logits_equal_unbatched_ones_whatever_was_read_before(models, device, rows, earlier, block):
    runner, reference = models(device)
    with patch.object(attention, "BLOCK_TOKENS", block):
        past = runner.read(earlier)[0].only(earlier[::-2])
        logits = runner.output(runner.states(*zip(*rows, strict=True), past))
    expected = torch.cat([reference_logits(reference, *row) for row in rows])
    torch.testing.assert_close(logits.cpu().double(), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("architecture", "fast", "chunked"),
    [
        *((name, True, True) for name in ("qwen3", "llama", "granite", "cohere", "phi")),
        *((name, False, True) for name in ("gemma2", "mistral", "lfm2", "mamba")),
        ("falcon_h1", False, False),
    ],
)
def test_a_model_takes_the_paths_that_suit_it(tiny, architecture, fast, chunked):
    runner = open_runner(tiny(architecture))
    assert (runner.fast, runner.output.linear is not None) == (fast, chunked)


def test_the_probe_catches_a_model_whose_config_hides_that_it_mixes_neighbours(tiny):
    with patch("nemo_opsa.models.runner._attends_to_everything", return_value=True):
        runner = open_runner(tiny("lfm2"))
    assert not runner.fast
    assert runner.model.config._attn_implementation != attention.IMPLEMENTATION


def test_positions_that_depend_on_the_batch_rule_out_the_fast_path(tmp_path):
    rope = {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}
    assert not open_runner(save_tiny_model(tmp_path, "llama", rope_parameters=rope)).fast


def test_the_plain_path_can_be_forced(tiny_model):
    assert not open_runner(tiny_model, local={"fast_path": False}).fast


def test_no_mask_grows_with_the_square_of_a_long_batch():
    tree = PrefixTree()
    branches = [tree.add([*range(100), *[row] * 4096]) for row in range(8)]
    branches += [tree.add([*range(100), *[row] * 30]) for row in range(8, 200)]
    layout = attention.TreeLayout(branches, {}, torch.device("cpu"), record=False)
    assert sum(block.mask.numel() for block in layout._blocks if block.mask is not None) < 100 * len(tree)
