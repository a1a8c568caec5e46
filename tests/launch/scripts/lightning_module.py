"""Lightning starts the second rank itself, validates, and keeps the best checkpoint."""

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from torch import nn
from torch.utils.data import DataLoader


class Autoencoder(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 784))

    def training_step(self, batch):
        return nn.functional.mse_loss(self.net(batch), batch)

    def validation_step(self, batch):
        self.log("val_loss", self.training_step(batch), sync_dist=True)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


loader = DataLoader(torch.rand(64, 784), 16)
trainer = lightning.Trainer(
    accelerator="gpu",
    devices=2,
    max_epochs=2,
    callbacks=[ModelCheckpoint(monitor="val_loss")],
    logger=False,
    enable_progress_bar=False,
)
trainer.fit(Autoencoder(), loader, loader)
