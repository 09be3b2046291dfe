"""Lightning's trainer is followed through its hooks, up to the first step of each loop."""

import torch
from _libraries.launchers import (
    Launcher,
    best_device,
    in_precision,
    is_full,
    placed_batch,
    placed_model,
)
from _libraries.lightning import LightningDataModule
from gradtyped_stubs import (
    call_hook,
    convert,
    first_of,
    forget_changes,
    is_older,
    overrides,
    part_of,
    surely,
)

def _device_for(accelerator):
    """An accelerator of the program's own may use any device."""
    is_own = surely(accelerator is not None and not isinstance(accelerator, str))
    return torch.device(part_of(None)) if is_own else best_device(accelerator != "cpu")

class Trainer:
    logger = loggers = checkpoint_callback = callback_metrics = strategy = part_of(None)

    def __init__(self, *arguments, accelerator="auto", precision=None, callbacks=None, **options):
        self._device = _device_for(accelerator)
        self._precision = part_of(None) if "plugins" in options else precision
        self._has_gradients = options.get("inference_mode", True) is not True
        self._callbacks = callbacks if isinstance(callbacks, list) else [callbacks]
        self._callbacks = [] if callbacks is None else self._callbacks

    def fit(self, model, train_dataloaders=None, val_dataloaders=None, datamodule=None, **options):
        data = self._start(model, train_dataloaders, datamodule, "fit")
        model.configure_optimizers()
        self._hook(model, "on_fit_start")
        if is_older("lightning", 2, 2) or is_older("pytorch-lightning", 2, 2):
            model.train()
        with torch.enable_grad():
            batch = self._first_batch(model, data, train_dataloaders, "train", "train")
            with in_precision(self._precision):
                result = call_hook(model, "training_step", batch, part_of(None))
        loss = result["loss"] if isinstance(result, dict) else result
        if model.automatic_optimization is True and isinstance(loss, torch.Tensor):
            call_hook(model, "backward", loss)
        self._evaluate(model, data, val_dataloaders, "val", "validation")
        _finish(model)

    def validate(self, model=None, dataloaders=None, *arguments, datamodule=None, **options):
        return self._run(model, dataloaders, datamodule, "validate", "val", "validation")

    def test(self, model=None, dataloaders=None, *arguments, datamodule=None, **options):
        return self._run(model, dataloaders, datamodule, "test", "test", "test")

    def predict(self, model=None, dataloaders=None, datamodule=None, *arguments, **options):
        return self._run(model, dataloaders, datamodule, "predict", "predict", "predict")

    def save_checkpoint(self, *arguments, **options): ...
    print = save_checkpoint

    def _run(self, model, loader, datamodule, stage, split, loop):
        if model is not None:
            data = self._start(model, loader, datamodule, stage)
            self._evaluate(model, data, loader, split, loop)
            _finish(model)
        return part_of(None)

    def _start(self, model, loader, datamodule, stage):
        """Sets everything up, and gives the object whose methods make the loaders."""
        datamodule = loader if isinstance(loader, LightningDataModule) else datamodule
        if datamodule is not None:
            datamodule.prepare_data()
            call_hook(datamodule, "setup", stage)
        model.prepare_data()
        for callback in self._callbacks:
            call_hook(callback, "setup", part_of(None), model, stage)
        call_hook(model, "setup", stage)
        model.configure_model()
        placed_model(model, self._device, self._precision)
        model.device = self._device
        return model if datamodule is None else datamodule

    def _hook(self, model, name, *arguments):
        for callback in self._callbacks:
            call_hook(callback, name, part_of(None), model, *arguments)
        call_hook(model, name, *arguments)

    def _first_batch(self, model, data, loader, split, loop):
        if loader is None or isinstance(loader, LightningDataModule):
            loader = call_hook(data, f"{split}_dataloader")
        self._hook(model, f"on_{loop}_start")
        self._hook(model, f"on_{loop}_epoch_start")
        # Several loaders are combined in ways that the trainer's settings choose.
        batch = part_of(None) if isinstance(loader, (list, tuple, dict)) else first_of(loader)
        if not is_full(self._precision):
            batch = placed_batch(batch, part_of(None), self._precision)
        for name, arguments in (
            ("on_before_batch_transfer", (0,)),
            ("transfer_batch_to_device", (self._device, 0)),
            ("on_after_batch_transfer", (0,)),
        ):
            batch = call_hook(data if overrides(data, name) else model, name, batch, *arguments)
        self._hook(model, f"on_{loop}_batch_start", batch, part_of(None))
        return batch

    def _evaluate(self, model, data, loader, split, loop):
        with torch.set_grad_enabled(part_of(None)) if self._has_gradients else torch.no_grad():
            call_hook(model, f"on_{loop}_model_eval")
            batch = self._first_batch(model, data, loader, split, loop)
            with in_precision(self._precision):
                call_hook(model, f"{loop}_step", batch, part_of(None))

def _finish(model):
    forget_changes(model)
    convert(model.train(part_of(None)), "to", device=part_of(None))
    model.device = part_of(None)

class Fabric(Launcher):
    def __init__(self, *, accelerator="auto", precision=None, **options):
        self.device = _device_for(accelerator)
        self._precision = part_of(None) if "plugins" in options else precision

    def setup(self, *values, move_to_device=True, **options):
        if move_to_device is not True:
            self.device = part_of(None)
        return self._all_prepared(values)

    setup_dataloaders = setup_module = setup_optimizers = setup

    def to_device(self, obj):
        return placed_batch(self._prepared(obj), self.device)

    no_backward_sync = rank_zero_first = Launcher._no_effect
    all_gather = all_reduce = barrier = clip_gradients = log_dict = seed_everything = Launcher.log
