"""LAP mutes the source whose labels are guesses, in the Hugging Face Trainer.

The model is a tiny BERT with random weights, so nothing is downloaded. To resume, name a checkpoint:

    python examples/with_trainer.py checkpoints/checkpoint-150
"""

import sys

import torch
from torch import nn
from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments, set_seed

from losswright import LAPLoss

SOURCES = ["news", "books", "forum", "scraped"]


class SourceTrainer(Trainer):
    loss_is_scaled_for_ga = False  # the loss is a batch's mean, so average it over accumulated batches

    def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
        labels, sources = inputs.pop("labels"), inputs.pop("source", None)  # evaluation needs none
        outputs = model(**inputs)
        loss = self.model.criterion(outputs.logits, labels, sources)
        return (loss, outputs) if return_outputs else loss

    def log(self, logs, start_time=None):
        super().log(logs | self.model.criterion.curves(), start_time)  # each source's loss and weight


def texts(count, sources):
    """Eight words of one of four topics, whose vocabularies overlap. Scraped texts get any label."""
    for row in range(count):
        topic, guess = torch.randint(4, (2,)).tolist()
        source = sources[row % len(sources)]
        yield {
            "input_ids": 1 + 8 * topic + torch.randint(16, (8,)),
            "labels": guess if source == "scraped" else topic,
            "source": SOURCES.index(source),  # the default collator drops text
        }


set_seed(0)
train, test = list(texts(2400, SOURCES)), list(texts(400, ["news", "scraped"]))
sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 1}
model = BertForSequenceClassification(BertConfig(vocab_size=41, num_labels=4, **sizes))
# As a part of the model, the criterion is in every checkpoint. A run this short needs a brisker pace.
model.criterion = LAPLoss(nn.CrossEntropyLoss(reduction="none"), warmup_iters=50, depression_strength=2)

arguments = TrainingArguments(
    output_dir="checkpoints",
    remove_unused_columns=False,  # or "source" never arrives
    per_device_train_batch_size=32,
    learning_rate=0.005,
    max_steps=300,
    save_steps=150,
    logging_steps=100,
    disable_tqdm=True,
    use_cpu=True,
)
trainer = SourceTrainer(model, arguments, train_dataset=train)
trainer.train(resume_from_checkpoint=sys.argv[1] if sys.argv[1:] else None)

for row in model.criterion.report():
    print(f"weight of {SOURCES[row['source']]}: {row['weight']:.3f}")
logits, labels, metrics = trainer.predict(test)
print(f"accuracy on test rows of news: {(logits.argmax(1) == labels)[::2].mean():.3f}")
# Evaluation is not weighted, so it compares with that of any other run.
print(f"test loss: {metrics['test_loss']:.3f}")
print(f"cross entropy: {nn.functional.cross_entropy(torch.tensor(logits), torch.tensor(labels)):.3f}")
