"""transformers' Trainer on samples of uneven lengths, with a metric and the best model kept."""

import torch
from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments


def collate(samples):
    tokens = torch.nn.utils.rnn.pad_sequence([s["input_ids"] for s in samples], batch_first=True)
    labels = torch.tensor([s["labels"] for s in samples])
    return {"input_ids": tokens, "attention_mask": (tokens != 0).long(), "labels": labels}


def metrics(prediction):
    assert prediction.label_ids.tolist() == [i % 3 for i in range(11)]
    return {"accuracy": (prediction.predictions.argmax(-1) == prediction.label_ids).mean()}


data = [{"input_ids": torch.arange(1, 20 + 3 * i), "labels": i % 3} for i in range(32)]
config = BertConfig(
    vocab_size=2000, hidden_size=384, num_hidden_layers=2, intermediate_size=1024, num_labels=3
)
arguments = TrainingArguments(
    "out",
    num_train_epochs=2,
    eval_strategy="epoch",
    save_strategy="epoch",
    load_best_model_at_end=True,
    metric_for_best_model="accuracy",
    report_to="none",
)
Trainer(
    BertForSequenceClassification(config),
    arguments,
    data_collator=collate,
    train_dataset=data,
    eval_dataset=data[:11],
    compute_metrics=metrics,
).train()
