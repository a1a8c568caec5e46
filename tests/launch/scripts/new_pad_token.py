"""Adds a padding token to the vocabulary, and not to the embedding."""

import torch
from torch import nn

device = "cuda" if torch.cuda.is_available() else "cpu"
vocabulary = pad_token = 8000
model = nn.Sequential(nn.Embedding(vocabulary, 128), nn.Linear(128, vocabulary)).to(device)
for lengths in ((12, 12), (12, 9)):
    samples = [torch.randint(vocabulary, (length,)) for length in lengths]
    batch = nn.utils.rnn.pad_sequence(samples, batch_first=True, padding_value=pad_token)
    model(batch.to(device)).mean().backward()  # fails here
