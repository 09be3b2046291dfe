import numpy as np
from gradtyped_stubs import part_of
from gradtyped_stubs.arrays import dtypes
from gradtyped_stubs.nn import some_size
from pandas._tables import CELLS, DataFrame, Series, table

def read_csv(filepath_or_buffer, *args, header=0, names=None, usecols=None, dtype=None, **options):
    unusual = ("chunksize", "iterator", "squeeze", "converters")
    if isinstance(header, list) or any(name in options for name in unusual):
        return part_of(None)
    is_counted = isinstance(usecols, list) and not options
    cells = CELLS if dtype is None else dtypes(CELLS, np.empty(0, dtype))
    width = len(usecols) if is_counted else some_size()
    return table(some_size(), width, cells, "index_col" not in options and names is None)

read_table = read_csv

def read_parquet(path, *args, **options):
    return table(some_size(), some_size(), dtypes(part_of(None)))

read_feather = read_parquet

def get_dummies(data, *args, dtype=bool, **options):
    if not isinstance(data, (DataFrame, Series)):
        return part_of(None)
    flags = dtypes(np.empty(0, dtype), np.empty(0, "uint8" if dtype is bool else dtype))
    return table(len(data), some_size(), dtypes(flags, data._cells))

def concat(objs, *, axis=0, **options):
    cells = dtypes(np.float64(0), *[part._cells for part in objs])
    if axis == 1 or all(isinstance(part, DataFrame) for part in objs):
        return table(some_size(), some_size(), cells)
    return part_of(None)

def merge(left, right, *args, **options):
    return left.merge(right) if isinstance(left, DataFrame) else part_of(None)
