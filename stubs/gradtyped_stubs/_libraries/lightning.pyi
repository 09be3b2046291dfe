"""Lightning's modules, under both of its package names. The trainer has a file of its own."""

from _libraries.launchers import placed_batch
from gradtyped_stubs import constructor_arguments, forget_placement, part_of
from torch.nn import Module

class Hyperparameters:
    def __init__(self, values):
        object.__setattr__(self, "_values", values)

    def __getitem__(self, name):
        values = self._values
        return values[name] if isinstance(values, dict) else getattr(values, name)

    def __setitem__(self, name, value):
        if isinstance(self._values, dict):
            self._values[name] = value
        else:
            object.__setattr__(self, "_values", part_of(None))

    __getattr__ = __getitem__
    __setattr__ = __setitem__

class _Hooks:
    @property
    def trainer(self):
        return part_of(None)

    logger = loggers = trainer

    def save_hyperparameters(self, *args, ignore=None, frame=None, logger=True):
        given = args and not isinstance(args[0], str)
        values = args[0] if given else constructor_arguments(self)
        self.hparams = Hyperparameters(dict(values) if isinstance(values, dict) else values)

    def on_before_batch_transfer(self, batch, dataloader_idx):
        return batch

    on_after_batch_transfer = on_before_batch_transfer

    def transfer_batch_to_device(self, batch, device, dataloader_idx):
        return placed_batch(batch, device)

    def setup(self, *arguments, **options): ...
    prepare_data = teardown = setup
    train_dataloader = val_dataloader = test_dataloader = predict_dataloader = setup

    @classmethod
    def load_from_checkpoint(
        cls, checkpoint_path, map_location=None, hparams_file=None, strict=None, **kwargs
    ):
        # The checkpoint holds the arguments that the call leaves out.
        loaded = cls(**{**part_of(None), **kwargs})
        forget_placement(loaded)
        return loaded

class LightningDataModule(_Hooks):
    def __init__(self): ...

class LightningModule(_Hooks, Module):
    automatic_optimization = True
    current_epoch = global_step = global_rank = local_rank = part_of(None)
    device = dtype = on_gpu = part_of(None)

    def __init__(self, *arguments, **options): ...
    def manual_backward(self, loss, *arguments, **options):
        loss.backward(*arguments, **options)

    def backward(self, loss, *arguments, **options):
        loss.backward()

    def predict_step(self, batch, batch_idx=0, dataloader_idx=0):
        return self(batch)

    def freeze(self):
        self.requires_grad_(False).eval()

    def unfreeze(self):
        self.requires_grad_(True).train()

    def on_validation_model_eval(self):
        self.eval()

    on_test_model_eval = on_predict_model_eval = on_validation_model_eval

    def toggle_optimizer(self, *arguments):
        forget_placement(self)

    def log(self, *arguments, **options): ...
    all_gather = clip_gradients = log_dict = lr_schedulers = optimizers = print = log
    configure_model = configure_optimizers = to_onnx = untoggle_optimizer = log
    training_step = validation_step = test_step = log
    on_fit_start = on_train_start = on_train_epoch_start = on_train_batch_start = log
    on_validation_start = on_validation_epoch_start = on_validation_batch_start = log
    on_test_start = on_test_epoch_start = on_test_batch_start = log
    on_predict_start = on_predict_epoch_start = on_predict_batch_start = log
    on_train_epoch_end = on_validation_epoch_end = on_test_epoch_end = log

class Callback:
    def setup(self, *arguments, **options): ...
    on_fit_start = on_train_start = on_train_epoch_start = on_train_batch_start = setup
    on_validation_start = on_validation_epoch_start = on_validation_batch_start = setup
    on_test_start = on_test_epoch_start = on_test_batch_start = setup
    on_predict_start = on_predict_epoch_start = on_predict_batch_start = setup

class Observer(Callback):
    """One of Lightning's own callbacks that leave the model as it is."""

    def __init__(self, *arguments, **options): ...
