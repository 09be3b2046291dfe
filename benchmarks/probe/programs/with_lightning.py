import tempfile

import lightning
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from torchmetrics import Accuracy


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 3))
        self.accuracy = Accuracy("multiclass", num_classes=3)

    def training_step(self, batch):
        logits = self.net(batch[0])
        assert logits.is_cuda and logits.dtype == torch.float16
        return nn.functional.cross_entropy(logits, batch[1])

    def validation_step(self, batch):
        self.accuracy(self.net(batch[0]), batch[1])
        self.log("accuracy", self.accuracy)

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters())


loader = DataLoader(TensorDataset(torch.randn(32, 8), torch.randint(3, (32,))), 8, pin_memory=True)
with tempfile.TemporaryDirectory() as folder:
    options = {"default_root_dir": folder, "precision": "16-mixed", "gradient_clip_val": 1}
    trainer = lightning.Trainer(accelerator="gpu", max_epochs=2, **options)
    trainer.fit(Classifier(), loader, loader)
    trainer.validate(dataloaders=loader, ckpt_path="best")
