"""The bases of a project's own dict classes, which often serve as configs and outputs."""

from gradtyped_stubs import forget, is_complete, known_entries, part_of, surely

class Dictionary:
    _is_its_namespace = False

    def __init__(self, entries=(), /, **named):
        object.__setattr__(self, "_entries", dict(entries, **named))

    def __getattr__(self, name):
        if self._is_its_namespace is True and name in self._entries:
            return self._entries[name]
        return part_of(self)

    def __setattr__(self, name, value):
        if name == "__dict__":
            object.__setattr__(self, "_is_its_namespace", True)
            if value is not self:
                forget(self)
        elif self._is_its_namespace is True:
            self._entries[name] = value
        else:
            object.__setattr__(self, name, value)

    def __getitem__(self, key):
        return self._entries[key] if key in self._entries else part_of(self)

    def __setitem__(self, key, value):
        self._entries[key] = value

    def __delitem__(self, key):
        forget(self)

    def __entries__(self):
        return self._entries

    def __iter__(self):
        return iter(self._entries)

    def __len__(self):
        return len(self._entries)

    def get(self, key, default=None):
        return self._entries.get(key, default)

    def keys(self):
        return self._entries.keys()

    def values(self):
        return self._entries.values()

    def items(self):
        return self._entries.items()

class OrderedDictionary(Dictionary):
    def __init__(self, entries=(), /, **named):
        super().__init__()
        for key, value in dict(entries, **named).items():
            self[key] = value

class AttributeDictionary(Dictionary):
    """Its entries are its attributes, also in the dicts that it is given."""

    _is_its_namespace = True

    def __init__(self, entries=None, /, **named):
        super().__init__()
        self.update(entries, **named)

    def __setitem__(self, key, value):
        is_plain = surely(type(value) is dict)
        self._entries[key] = type(self)(value) if is_plain else value

    __setattr__ = __setitem__

    def update(self, entries=None, /, **named):
        entries = dict({} if entries is None else entries, **named)
        if not is_complete(entries):
            forget(self._entries)
        for key, value in known_entries(entries).items():
            self[key] = value

class NestedDictionary(AttributeDictionary):
    """It merges into the dicts that it holds, which is not followed."""

    def __init__(self, entries=None, /, **named):
        Dictionary.__init__(self)
        AttributeDictionary.update(self, entries, **named)

    def update(self, *arguments, **named):
        forget(self._entries)

    def __getitem__(self, key):
        if not surely(key in self._entries):
            forget(self._entries)  # It makes what is missing.
        return self._entries[key]

    __getattr__ = __getitem__
