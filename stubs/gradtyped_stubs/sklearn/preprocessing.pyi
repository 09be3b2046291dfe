import numpy as np
from gradtyped_stubs import part_of
from gradtyped_stubs.arrays import as_table, convertible, dtypes
from gradtyped_stubs.images import kind_of, known
from gradtyped_stubs.nn import some_size

class _Transformer:
    def __init__(self, *args, **options):
        self._gives_tables = False

    def set_output(self, *, transform=None):
        self._gives_tables = True
        return self

    def fit(self, X, y=None, **options):
        convertible(X)
        return self

    partial_fit = fit

    def transform(self, X, y=None, **options):
        return part_of(None) if known(self._gives_tables) else self._applied(X)

    def fit_transform(self, X, y=None, **options):
        return self.transform(X)

class _Scaler(_Transformer):
    def _applied(self, X):
        return as_table(X)

    def inverse_transform(self, X, copy=None):
        return as_table(X)

class StandardScaler(_Scaler): ...
class MinMaxScaler(_Scaler): ...
class MaxAbsScaler(_Scaler): ...
class RobustScaler(_Scaler): ...
class PowerTransformer(_Scaler): ...
class QuantileTransformer(_Scaler): ...

class Normalizer(_Transformer):
    def _applied(self, X):
        return as_table(X).astype(dtypes(as_table(X), X)) if kind_of(X) == "tensor" else as_table(X)

def scale(X, *args, **options):
    return np.asarray(X, np.float64 if kind_of(X) in ("tensor", "sequence") else None) / 2

minmax_scale = scale

class LabelEncoder(_Transformer):
    def _applied(self, X):
        return np.empty((len(X),), np.int64)

class LabelBinarizer(_Transformer):
    def _applied(self, X):
        return np.empty((len(X), some_size()), np.int64)

class OrdinalEncoder(_Transformer):
    def __init__(self, *, dtype=np.float64, **options):
        self._gives_tables, self.dtype = False, dtype

    def _applied(self, X):
        return as_table(X).astype(self.dtype)

class _Sparse:
    def __init__(self, array):
        self._array, self.shape = array, array.shape

    def toarray(self):
        return self._array

class OneHotEncoder(_Transformer):
    def __init__(self, *, sparse_output=True, sparse=True, dtype=np.float64, **options):
        self._gives_tables, self.dtype = False, dtype
        self.sparse_output = sparse_output and sparse

    def _applied(self, X):
        encoded = np.empty((len(X), some_size()), self.dtype)
        return _Sparse(encoded) if self.sparse_output else encoded

class MultiLabelBinarizer(_Transformer):
    def __init__(self, *, classes=None, sparse_output=False):
        self._gives_tables, self.sparse_output = False, sparse_output
        self._count = some_size() if classes is None else len(classes)

    def _applied(self, X):
        encoded = np.empty((len(X), self._count), np.int64)
        return _Sparse(encoded) if self.sparse_output else encoded

class PolynomialFeatures(_Transformer):
    def _applied(self, X):
        return np.empty((len(X), some_size()), as_table(X).dtype)
