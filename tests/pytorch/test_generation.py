"""Prefill and decoding, under `generate()`."""

import pytest
import torch
import transformers

from joulemark.torch import LayerProfiler
from networks import calls_of

MODELS = {
    "decoder": lambda: transformers.GPT2LMHeadModel(
        transformers.GPT2Config(n_layer=1, n_embd=8, n_head=2, vocab_size=32, eos_token_id=1)
    ),
    "encoder-decoder": lambda: transformers.T5ForConditionalGeneration(
        transformers.T5Config(
            vocab_size=32,
            d_model=8,
            d_kv=4,
            d_ff=8,
            num_layers=1,
            num_heads=2,
            decoder_start_token_id=0,
        )
    ),
}


class Writer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.model = MODELS["decoder"]()

    def forward(self, prompt):
        return self.model.generate(prompt, min_new_tokens=4, max_new_tokens=4, pad_token_id=0)


def test_a_model_that_generates_within_its_forward_pass():
    with LayerProfiler(writer := Writer()) as profiler:
        writer(torch.tensor([[3, 4, 5]]))
    calls = calls_of(profiler)
    assert [calls["model.lm_head", phase] for phase in ("prefill", "decode")] == [1, 3]


@pytest.mark.parametrize("kind", MODELS)
def test_the_passes_up_to_the_first_token_are_the_prefill(kind):
    model, prompt = MODELS[kind]().eval(), torch.tensor([[3, 4, 5]])
    options = {"min_new_tokens": 4, "max_new_tokens": 4, "pad_token_id": 0}
    expected = model.generate(prompt, **options)
    with LayerProfiler(model) as profiler:
        for _ in range(2):
            assert torch.equal(model.generate(prompt, **options), expected)
        with pytest.raises(ValueError, match="not used"):
            model.generate(prompt, nonsense=1)
        model(prompt, labels=prompt)
    calls = calls_of(profiler)
    assert [calls["lm_head", phase] for phase in ("prefill", "decode", "forward")] == [2, 6, 1]
    assert ("encoder", "decode") not in calls
    assert "generate" not in vars(model)
