"""An autoencoder whose distributions validate their arguments, as the script does its own."""

import torch
from torch import nn
from torch.distributions import Bernoulli, Normal, kl_divergence

device = "cuda" if torch.cuda.is_available() else "cpu"
encoder, decoder = nn.Linear(784, 512).to(device), nn.Linear(256, 784).to(device)
optimizer = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()])
for _ in range(2):
    images = torch.rand(512, 784).round().to(device)
    assert images.max() <= 1
    mean, scale = encoder(images).chunk(2, -1)
    posterior = Normal(mean, nn.functional.softplus(scale))
    pixels = Bernoulli(probs=decoder(posterior.rsample()).sigmoid())
    loss = kl_divergence(posterior, Normal(0.0, 1.0)).mean() - pixels.log_prob(images).mean()
    if (loss < 0).any():
        raise ValueError("a negative loss")
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
