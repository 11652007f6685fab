import pytest
import torch
from torch import nn

from nemo_opsa.models import packing


@pytest.mark.skipif(not packing.can_pack(torch.zeros(1)), reason="this PyTorch has no oneDNN")
@pytest.mark.parametrize(("most_bytes", "copied"), [(2**20, True), (100, False)])
@torch.no_grad()
def test_a_small_model_runs_on_packed_copies_and_a_large_one_on_its_own_weights(
    monkeypatch, most_bytes, copied
):
    monkeypatch.setattr(packing, "_MOST_COPIED_BYTES", most_bytes)
    model, states = nn.Sequential(nn.Linear(8, 16), nn.Linear(16, 4, bias=False)), torch.randn(1, 5, 8)
    expected = model(states)
    packing.pack_frozen(model)
    torch.testing.assert_close(model(states), expected)

    model[1].weight.zero_()
    assert bool(model(states).any()) == copied
