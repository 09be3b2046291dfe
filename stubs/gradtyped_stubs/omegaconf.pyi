"""`_entries` holds a config's values as they were written, and `_around` the configs it lies in."""

from gradtyped_stubs import config_entry, config_part, forget

class DictConfig:
    def __init__(self, *arguments, **options):
        forget(self)

    def __getattr__(self, key):
        return config_entry(self, key)

    __getitem__ = __getattr__

    def get(self, key, default_value=None):
        return config_entry(self, key, default_value)

    def __setattr__(self, key, value):
        self._entries[key] = config_part(self, key, value)

    __setitem__ = __setattr__

    def pop(self, key, default=None):
        value = config_entry(self, key, default)
        self._entries.pop(key, None)
        return value

    def __entries__(self):
        return {key: self[key] for key in self._entries}

    def __len__(self):
        return len(self._entries)

    def keys(self):
        return self._entries.keys()

    __iter__ = keys

    def values(self):
        return [self[key] for key in self._entries]

    def items(self):
        return [(key, self[key]) for key in self._entries]

    def update(self, *others, **values):
        forget(self._entries)

    setdefault = merge_with = merge_with_dotlist = merge_with_cli = clear = update

class open_dict:
    def __init__(self, config):
        self.config = config

    def __enter__(self):
        return self.config

read_write = open_dict
