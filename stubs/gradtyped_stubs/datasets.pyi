"""A data set is one row that stands for all, with plain lists and numbers as Arrow keeps them."""

import torch
from _libraries.mappings import Dictionary

from gradtyped_stubs import (
    data_on,
    first_of,
    forget,
    is_complete,
    known_entries,
    part_of,
    surely,
    with_other_entries,
)
from gradtyped_stubs.images import kind_of
from gradtyped_stubs.loaders import any_row, copies, is_any_position, some_rows
from gradtyped_stubs.nn import some_size

def _stored(value):
    if kind_of(value) in ("tensor", "array"):
        return value.tolist()
    return value if kind_of(value) in ("int", "constant", "sequence") else data_on()

def _formatted(value, kind):
    if kind is None or surely(value is None or isinstance(value, str)):
        return value
    if not surely(kind in ("torch", "pt")):
        return data_on()
    return torch.tensor(value) if surely(isinstance(value, (int, float, list))) else data_on()

def _names(given):
    return [given] if surely(isinstance(given, str)) else given

class _Columns(Dictionary):
    """Several rows. A column that is not known is a list too."""

    def __init__(self, row, is_open, count):
        columns = {name: [value for _ in copies(None, count)] for name, value in row.items()}
        super().__init__(with_other_entries(columns, part_of(None)) if is_open else columns)
        object.__setattr__(self, "_count", count)

    def __getitem__(self, name):
        is_known = surely(name in known_entries(self))
        return self._entries[name] if is_known else copies(part_of(None), self._count)

class Dataset:
    def __init__(self, *arguments, **options):
        self._row, self._is_open, self._length = {}, True, some_size()
        self._kind = self._shown = self._transform = None

    def _like(self, row, length=None, is_open=None):
        result = Dataset()
        result._row, result._is_open = row, self._is_open if is_open is None else is_open
        result._length = self._length if length is None else length
        result._kind, result._shown, result._transform = self._kind, self._shown, self._transform
        return result

    @classmethod
    def from_dict(cls, mapping, features=None, **options):
        if features is not None:
            return Dataset()
        row = {name: _stored(any_row(values)) for name, values in known_entries(mapping).items()}
        length = len(first_of(mapping.values()))
        return Dataset()._like(row, length, not is_complete(mapping))

    @classmethod
    def from_list(cls, mapping, features=None, **options):
        first = any_row(mapping) if features is None else part_of(None)
        row = {name: _stored(value) for name, value in known_entries(first).items()}
        return Dataset()._like(row, len(mapping), not is_complete(first))

    @classmethod
    def from_pandas(cls, *arguments, **options):
        return Dataset()

    from_csv = from_generator = from_json = from_parquet = from_text = from_pandas

    def __len__(self):
        return self._length

    @property
    def num_rows(self):
        return self._length

    def __getattr__(self, name):
        return part_of(None)

    def __getitem__(self, key):
        if kind_of(key) != "int":
            return data_on()
        row = self._row if is_any_position(key) else some_rows(self._row)
        if self._transform is not None:
            return _first(self._transform(_Columns(row, self._is_open, 1)))
        names = row if self._shown is None else self._shown
        row = {name: _formatted(row.get(name, data_on()), self._kind) for name in names}
        if not self._is_open or self._shown is not None:
            return row
        # As for a collator, a tokenized row is taken to hold no more than its labels besides.
        if self._kind is not None and "input_ids" in row:
            return {"labels": data_on(), **row}
        return with_other_entries(row, data_on())

    def __iter__(self):
        return [self[0] for _ in copies(None, self._length)]

    def map(
        self,
        function=None,
        *arguments,
        batched=False,
        remove_columns=None,
        fn_kwargs=None,
        **options,
    ):
        unusual = "features", "input_columns", "with_indices", "with_rank"
        if not surely(
            not arguments and function is not None and not any(name in options for name in unusual)
        ):
            return self._like({}, some_size(), True)
        if not surely(self._kind is None and self._transform is None and isinstance(batched, bool)):
            return self._like({}, some_size(), True)
        given = (
            _Columns(self._row, self._is_open, some_size())
            if batched
            else _open(self._row, self._is_open)
        )
        result = function(given, **(fn_kwargs or {}))
        old, new = (_first(given), _first(result)) if batched else (given, result)
        kept = self._like(
            {name: _stored(value) for name, value in known_entries(old).items()},
            None,
            not is_complete(old),
        )
        if surely(result is None):
            return self._like(self._row)
        kept = kept if surely(remove_columns is None) else kept.remove_columns(remove_columns)
        added = {name: _stored(value) for name, value in known_entries(new).items()}
        for name, value in dict(added).items():
            added[name] = (
                value if _is_stored_so(value, self._row.get(name), self._is_open) else data_on()
            )
        row = {**kept._row, **added} if is_complete(new) else added
        # A function of batches may give another number of rows.
        return self._like(
            row, some_size() if batched else None, kept._is_open or not is_complete(new)
        )

    def remove_columns(self, column_names):
        names = _names(column_names)
        if not surely(
            isinstance(names, (list, tuple)) and all(isinstance(name, str) for name in names)
        ):
            return self._like({}, None, True)
        return self._like({name: value for name, value in self._row.items() if name not in names})

    def select_columns(self, column_names):
        row = {name: self._row.get(name, data_on()) for name in _names(column_names)}
        return self._like(known_entries(row), None, not is_complete(row))

    def rename_column(self, original_column_name, new_column_name):
        return self.rename_columns({original_column_name: new_column_name})

    def rename_columns(self, column_mapping):
        if not (is_complete(column_mapping) and surely(self._shown is None)):
            return Dataset()
        row = {**{old: data_on() for old in column_mapping}, **self._row}
        row = {column_mapping.get(name, name): value for name, value in row.items()}
        return self._like(known_entries(row), None, self._is_open or not is_complete(row))

    def set_format(self, type=None, columns=None, output_all_columns=False, **options):
        columns = _names(columns)
        is_plain = not options and output_all_columns is False
        is_listed = surely(
            isinstance(columns, (list, tuple)) and all(isinstance(name, str) for name in columns)
        )
        self._kind, self._transform = (
            type if surely(type is None or isinstance(type, str)) else "any",
            None,
        )
        self._shown = list(columns) if is_listed else None
        if not surely(is_plain and (columns is None or is_listed)):
            self._row, self._is_open, self._shown = {}, True, None
        if "device" in options:
            self._transform = part_of(None)

    def with_format(self, *arguments, **options):
        result = self._like(self._row)
        result.set_format(*arguments, **options)
        return result

    def reset_format(self):
        self.set_format()

    def set_transform(self, transform, *arguments, **options):
        self._transform = part_of(None) if arguments or options else transform

    def with_transform(self, *arguments, **options):
        result = self._like(self._row)
        result.set_transform(*arguments, **options)
        return result

    def shuffle(self, *arguments, **options):
        return self._like(self._row)

    flatten_indices = sort = shuffle

    def select(self, indices, *arguments, **options):
        return self._like(some_rows(self._row), len(indices))

    def filter(self, *arguments, **options):
        return self._like(some_rows(self._row), some_size())

    shard = skip = take = filter

    def train_test_split(self, *arguments, **options):
        return DatasetDict({name: self._like(self._row, some_size()) for name in ("train", "test")})

    def cast_column(self, column, feature):
        return self._like({**self._row, column: data_on()})

    def class_encode_column(self, column, include_nulls=False):
        return self._like({**self._row, column: some_size()})

def _is_stored_so(value, old, is_open):
    """A column that is replaced keeps its type where the new values allow it."""
    if old is None and not is_open:
        return True
    while surely(isinstance(value, list)):
        value, old = first_of(value), first_of(old) if isinstance(old, list) else old
    return kind_of(value) == "int" and not surely(isinstance(old, float))

def _open(row, is_open):
    return with_other_entries(row, data_on()) if is_open else dict(row)

def _first(columns):
    row = {name: any_row(values) for name, values in known_entries(columns).items()}
    return _open(row, not is_complete(columns))

class DatasetDict:
    """`_other` stands for each split that the program has not named."""

    def __init__(self, splits=(), /, **named):
        self._splits, self._other = dict(splits, **named), None

    def __getitem__(self, name):
        if self._other is None:
            return self._splits[name]
        if not surely(isinstance(name, str)):
            return part_of(self)
        if name not in self._splits:
            self._splits[name] = self._other._like(self._other._row, some_size())
        return self._splits[name]

    def __setitem__(self, name, split):
        self._splits[name] = split

    def __delitem__(self, name):
        self._splits.pop(name)

    def __getattr__(self, name):
        def for_each_split(*arguments, **options):
            result = DatasetDict(
                {
                    key: getattr(split, name)(*arguments, **options)
                    for key, split in self._splits.items()
                }
            )
            if self._other is not None:
                result._other = getattr(self._other, name)(*arguments, **options)
            return result

        if name in _OF_SPLITS:
            return for_each_split
        if name in ("items", "pop", "update", "values"):
            forget(self)
        return part_of(None)

_OF_SPLITS = (
    *("cast_column", "class_encode_column", "filter", "map", "remove_columns", "rename_column"),
    *("rename_columns", "reset_format", "select_columns", "set_format", "set_transform"),
    *("shuffle", "sort", "with_format", "with_transform"),
)

def load_dataset(path, *arguments, split=None, streaming=False, **options):
    if not surely(streaming is False and not arguments[3:]):
        return part_of(None)
    if surely(isinstance(split, str)):
        return Dataset()
    splits = DatasetDict()
    splits._other = Dataset()
    return splits if surely(split is None) else part_of(None)
