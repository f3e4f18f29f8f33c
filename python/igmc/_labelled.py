"""Inputs, targets and the other roles of rows, joined as the library takes them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _convert, _lib


def target_series(y: Any) -> dict[Any, Any]:
    """The columns of y by name, which is None if it has none."""
    return dict(_convert.series_of(y)) if _convert.is_table(y) else {getattr(y, "name", None): y}


def target_values(y: Any) -> NDArray[Any]:
    """y as an array, with a column for each target if it is a table."""
    if not _convert.is_table(y):
        return _convert.column(y, "y")
    columns = [_convert.column(series, "y") for _, series in _convert.series_of(y)]
    mixed = len({values.dtype.kind for values in columns}) > 1
    return np.column_stack([_convert.floats(values, "y") for values in columns] if mixed else columns)


def role_cells(values: Any, role: str, rows: int) -> Any:
    """The cells of the weights, groups or times. One weight serves for every row."""
    if role == "weight" and np.isscalar(values):
        values = np.full(rows, values)
    return _convert.cells(values, role)


def joined(
    inputs: Any, y: Any, labels: _convert.Columns, roles: dict[str, Any]
) -> tuple[_lib.Data, dict[str, Any]]:
    """The data for a fit, and the names that its targets and `roles` have there.

    `inputs` and `labels` are X and y converted. A role is a value for each row, or the name of a column of X.
    """
    given = target_series(y)

    def is_target(name: str, cells: Any) -> bool:
        # X may hold the targets themselves. A shifted column only has the name.
        return name in given and _convert.same_cells(cells, _convert.cells(given[name], "y"))

    columns = inputs[0] if isinstance(inputs, tuple) else []
    taken = {_lib.fold_name(name) for name, cells in columns if not is_target(name, cells)}

    def unused(name: str) -> str:
        # The library leaves out an input that has the name of a label.
        return unused(name + "_") if _lib.fold_name(name) in taken else name

    labels = [(unused(name), cells) for name, cells in labels]
    names: dict[str, Any] = {"target": [name for name, _ in labels]}
    for role, values in roles.items():
        if isinstance(values, str):
            names[role] = values
        elif values is not None:
            names[role] = unused(f"({role})")
            labels.append((names[role], role_cells(values, role, _convert.rows(inputs))))
    return _lib.Data(inputs, labels), names


def matched(inputs: Any, seen: list[str], offered: list[str], estimator: str) -> Any:
    """Inputs for a model whose fit saw the columns `seen`, and might use those `offered` among them.

    Columns with names stay as they are. Those without are matched by position to either list.
    """
    if isinstance(inputs, tuple):
        # The numbers that pandas gives to columns are their names, if the fit saw them too.
        numbers = {name for name in _convert.names(inputs) if name.isdigit()}
        if not inputs[1] or set(offered) <= numbers:
            return inputs[0], False
    if _convert.width(inputs) == len(offered):
        return inputs
    check_width(inputs, len(seen), estimator)
    wanted = set(offered)
    places = [place for place, name in enumerate(seen) if name in wanted]
    return ([inputs[0][place] for place in places], True) if isinstance(inputs, tuple) else inputs[:, places]


def check_width(inputs: Any, wanted: int, estimator: str) -> None:
    if (width := _convert.width(inputs)) != wanted:
        raise ValueError(f"X has {width} features, but {estimator} is expecting {wanted} features as input")


def check_groups(fitted: str | None, given: Any, data: _lib.Data) -> None:
    """An evaluation allows for groups only if both it and the fit have them."""
    if fitted is None and given is not None:
        raise ValueError("groups are for a model that was fitted with groups")
    if given is None and fitted not in [None, *_lib.describe_data(data)[1]]:
        _convert.warn(["the fit had groups, and without them the standard errors assume independent rows"])
