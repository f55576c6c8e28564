"""Joules per token of a small language model on a CPU, at batches of 1, 2, 4 and 8 requests.

Needs `pip install torch transformers`, and downloads distilgpt2. The argument is the number of
tokens in each answer.
"""

import contextlib
import sys

import transformers

import joulemark as jm

NAME = "distilbert/distilgpt2"
TOKENS = int(sys.argv[1]) if sys.argv[1:] else 48

model = transformers.AutoModelForCausalLM.from_pretrained(NAME)
tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)


def answer(prompts: list[str]) -> None:
    batch = tokenizer(prompts, return_tensors="pt")
    with contextlib.ExitStack() as stack:
        requests = [
            stack.enter_context(jm.request(input_tokens=len(tokens), model=NAME))
            for tokens in batch["input_ids"]
        ]

        def after_each_token(*_: object, **__: object) -> bool:
            for request in requests:
                request.first_token()
            return False

        output = model.generate(
            **batch,
            min_new_tokens=TOKENS,
            max_new_tokens=TOKENS,
            stopping_criteria=[after_each_token],
            pad_token_id=tokenizer.eos_token_id,
        )
        for request, tokens in zip(requests, output, strict=True):
            request.output_tokens = len(tokens) - request.input_tokens


with jm.Meter() as meter:
    for size in (1, 2, 4, 8):
        answer(["The energy that a language model spends on each token depends on"] * size)
print(meter.report())
