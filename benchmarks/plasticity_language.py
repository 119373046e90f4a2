"""distilgpt2 fine-tuned on four vendors, of which one has shuffled words: plain, and under both LAP rules."""

import random

import pandas as pd
import torch
from torch import nn
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.harness import publish
from benchmarks.plasticity_sources import METHODS
from benchmarks.quality import data_folder
from losswright import LAPLoss, LossAdaptedPlasticity

MODEL, TOKENS, STEPS, HELD_OUT = "distilbert/distilgpt2", 17, 400, 128
# Enough for a CPU: one text of each vendor a step, and the embeddings and lower blocks stay as they are.
TRAINED_BLOCKS, RATE = 1, 2e-4
WRONG, SEEDS = "shuffled words", range(1)


def read_vendors(folder):
    news = (
        pd.read_csv(folder / "text/noisy_agnews.csv.gz").query("split == 'train'").groupby("target")["text"]
    )
    world, sport, business = (news.get_group(topic).tolist() for topic in range(3))
    reviews = pd.read_csv(folder / "text/sst5.csv.gz").query("split == 'train'")["text"].tolist()
    shuffler = random.Random(0)
    shuffled = [" ".join(shuffler.sample(words, len(words))) for words in map(str.split, business)]
    return {"world news": world, "sport": sport, "film reviews": reviews, WRONG: shuffled}


def predict(model, tokenizer, texts):
    """Logits with the classes on axis 1, and the next tokens with -100 for padding."""
    batch = tokenizer(texts, max_length=TOKENS, truncation=True, padding=True, return_tensors="pt")
    with torch.autocast("cpu", torch.bfloat16):
        logits = model(batch.input_ids[:, :-1]).logits
    return logits.mT, batch.input_ids.masked_fill(batch.attention_mask == 0, -100)[:, 1:]


def train(vendors, method, seed):
    """The held-out loss over the vendors with real text, and each vendor's weight."""
    torch.manual_seed(seed)
    tokenizer, model = AutoTokenizer.from_pretrained(MODEL), AutoModelForCausalLM.from_pretrained(MODEL)
    tokenizer.pad_token = tokenizer.eos_token
    trained = model.train().requires_grad_(False).transformer.h[-TRAINED_BLOCKS:].requires_grad_()
    for matrix in model.parameters():
        if matrix.ndim == 2 and not matrix.requires_grad:  # or autocast would convert it at every step
            matrix.data = matrix.data.bfloat16()
    optimizer, picker = torch.optim.AdamW(trained.parameters(), RATE, fused=True), random.Random(seed)
    safe, published = LAPLoss(nn.CrossEntropyLoss(reduction="none")), LossAdaptedPlasticity()
    each_token = LAPLoss(safe.criterion, reduction="none").eval()
    for _ in range(STEPS):
        logits, labels = predict(
            model, tokenizer, [picker.choice(each[HELD_OUT:]) for each in vendors.values()]
        )
        if method == "published":
            real = labels != -100
            loss = published(each_token(logits, labels), list(vendors), mask=real).sum() / real.sum()
        else:
            loss = safe.train(method == "safe")(logits, labels, list(vendors))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    with torch.no_grad():
        held_out = [texts[:HELD_OUT] for name, texts in vendors.items() if name != WRONG]
        loss = sum(safe(*predict(model.eval(), tokenizer, texts)).item() for texts in held_out) / len(
            held_out
        )
    weights = {record["source"]: record["weight"] for record in safe.report() + published.report()}
    print(method, seed, loss, weights, flush=True)
    return {"held-out loss": loss} | {f"weight of {name}": weights.get(name, 1) for name in vendors}


if __name__ == "__main__":
    vendors, rows = read_vendors(data_folder(__doc__)), []
    for method in METHODS:
        for seed in SEEDS:
            figures = {name: f"{value:.3f}" for name, value in train(vendors, method, seed).items()}
            rows.append({"rule": method, "seed": seed} | figures)
    publish("plasticity_language", rows, ["transformers"], "--data FOLDER")
