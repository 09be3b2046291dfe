"""Libraries that make arrays of what they are given, which a tensor can refuse."""

from gradtyped.checker.operators.misuse import check_convertible
from gradtyped.checker.operators.op import Op
from gradtyped.checker.operators.registry import rule
from gradtyped.checker.values.core import OTHER_KEYWORDS, External, Repeat, Unknown, Value

_PYPLOT = "matplotlib.pyplot"
# With how many of their first arguments are data.
_PLOTS = {
    **dict.fromkeys(("boxplot", "hist", "imshow", "matshow", "specgram", "violinplot"), 1),
    **dict.fromkeys(("loglog", "plot", "scatter", "semilogx", "semilogy", "stem", "step"), 2),
    **dict.fromkeys(("contour", "contourf", "fill_between", "pcolormesh", "plot_surface"), 3),
}
_ESTIMATORS = {
    "cluster": "AgglomerativeClustering DBSCAN KMeans MiniBatchKMeans SpectralClustering",
    "decomposition": "FastICA KernelPCA NMF TruncatedSVD",
    "ensemble": "IsolationForest RandomForestClassifier RandomForestRegressor",
    "linear_model": "Lasso LinearRegression LogisticRegression Ridge RidgeClassifier SGDClassifier",
    "manifold": "Isomap MDS TSNE",
    "mixture": "GaussianMixture",
    "neighbors": "KNeighborsClassifier KNeighborsRegressor NearestNeighbors",
    "svm": "LinearSVC OneClassSVM SVC SVR",
}
_FITTING = "fit fit_predict fit_transform kneighbors predict predict_proba score transform"


def _register(path: str, count: int) -> None:
    @rule(path)
    def takes_arrays(op: Op, *arguments: Value, **options: Value) -> Value:
        check_convertible(op.run, arguments[:count])
        return Unknown()


for _name, _count in _PLOTS.items():
    _register(f"{_PYPLOT}.{_name}", _count)
for _name in _FITTING.split():
    _register(f"sklearn.estimator.{_name}", 2)
for _path in "seaborn.heatmap", "seaborn.histplot", "seaborn.kdeplot":
    _register(_path, 1)


@rule("gradtyped_stubs.arrays.convertible")
def convertible(op: Op, *values: Value) -> None:
    check_convertible(op.run, values)


@rule(
    *(
        f"{_PYPLOT}.{name}"
        for name in ("add_axes", "add_subplot", "axes", "figure", "gca", "subplot")
    )
)
def figure_or_axes(op: Op, *arguments: Value, **options: Value) -> Value:
    """They plot as the module's functions do."""
    return External(_PYPLOT)


@rule(f"{_PYPLOT}.subplots")
def subplots(op: Op, nrows: Value = 1, ncols: Value = 1, **options: Value) -> Value:
    axes = External(_PYPLOT)
    if 1 not in (nrows, ncols) or options.keys() & {"squeeze", OTHER_KEYWORDS}:
        return axes, Unknown()
    count = ncols if nrows == 1 else nrows
    return axes, axes if count == 1 else (Repeat((axes,)),) if type(count) is int else Unknown()


@rule(
    *(f"sklearn.{module}.{name}" for module, names in _ESTIMATORS.items() for name in names.split())
)
def estimator(op: Op, *arguments: Value, **options: Value) -> Value:
    return External("sklearn.estimator")
