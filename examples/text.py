"""Sample a small language model at several temperatures, and evaluate it against human text.

Low temperatures repeat a few safe sentences, which costs recall. High ones cost precision.
"""

import argparse
import random
from pathlib import Path

import torch
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer

import dask_renyi

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("human", type=Path, help="a text file with a passage on each line")
parser.add_argument("--count", type=int, default=600, help="passages in each set")
parser.add_argument(
    "--model", default="distilbert/distilgpt2", help="a name on the hub, or a folder"
)
parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2")
options = parser.parse_args()
TOKENS, PROMPT, BATCH = 16, 1, 100

torch.set_grad_enabled(False)
torch.manual_seed(0)
words = AutoTokenizer.from_pretrained(options.model)
writer = AutoModelForCausalLM.from_pretrained(options.model)
pieces = AutoTokenizer.from_pretrained(options.encoder)
encoder = AutoModel.from_pretrained(options.encoder)


def embed(passages):
    pooled = []
    for start in range(0, len(passages), BATCH):
        batch = pieces(passages[start : start + BATCH], padding=True, return_tensors="pt")
        pooled.append((encoder(**batch).last_hidden_state * batch.attention_mask[..., None]).sum(1))
    return torch.nn.functional.normalize(torch.cat(pooled))


def write(prompts, temperature):
    lengths = {"min_length": TOKENS, "max_length": TOKENS, "pad_token_id": words.eos_token_id}
    batches = (
        writer.generate(
            batch,
            attention_mask=torch.ones_like(batch),
            do_sample=True,
            temperature=temperature,
            top_k=0,
            **lengths,
        )
        for batch in prompts.split(BATCH)
    )
    return [passage for batch in batches for passage in words.batch_decode(batch)]


lines = sorted(set(options.human.read_text().splitlines()))
random.Random(0).shuffle(lines)
tokens = torch.tensor([ids[:TOKENS] for ids in words(lines).input_ids if len(ids) >= TOKENS])
# The prompts come from other passages than the reference, or the two sets would be paired.
real = embed(words.batch_decode(tokens[: options.count]))
prompts = tokens[options.count : 2 * options.count, :PROMPT]

print("temperature  precision gap  recall gap")
for temperature in (0.1, 0.7, 2.0):
    result = dask_renyi.evaluate(
        real, embed(write(prompts, temperature)), metric="cosine", progress=False
    )
    print(f"{temperature:11}  {result.precision.gap:13.3f}  {result.recall.gap:10.3f}")
