class LazyModuleMixin:
    _is_initialized = False

    def __call__(self, *args, **kwargs):
        if not self._is_initialized:
            self._is_initialized = True
            self.initialize_parameters(*args, **kwargs)
        return self.forward(*args, **kwargs)

    def has_uninitialized_params(self): ...
