from _libraries.lightning import Callback, LightningDataModule, LightningModule, Observer
from _libraries.trainer import Fabric, Trainer

__major_versions__ = (1, 2)
__replaces_in__ = ("lightning",)

DeviceStatsMonitor = EarlyStopping = LearningRateMonitor = ModelCheckpoint = Observer
ModelSummary = RichModelSummary = RichProgressBar = TQDMProgressBar = Observer
GradientAccumulationScheduler = StochasticWeightAveraging = Timer = Observer

def CPUAccelerator():
    return "cpu"

def CUDAAccelerator():
    return "cuda"

def seed_everything(*arguments, **options): ...

CSVLogger = CometLogger = MLFlowLogger = TensorBoardLogger = WandbLogger = seed_everything
Tuner = seed_everything
