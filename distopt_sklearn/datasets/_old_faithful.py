"""The Old Faithful geyser data."""

from importlib.resources import files

import numpy as np
from sklearn.utils import Bunch

_DESCRIPTION = """272 eruptions of the Old Faithful geyser, Yellowstone: how long each lasted, and the wait until the
next, in minutes. From Azzalini, A. and Bowman, A. W. (1990), A look at some data on the Old Faithful geyser, Applied
Statistics 39, 357-365, with the numbers as in R's datasets package."""


def load_old_faithful() -> Bunch:
    """Return the durations of 272 geyser eruptions and the waits after them (Azzalini & Bowman 1990).

    Returns
    -------
    Bunch
        ``data`` of shape (272, 2) in minutes, ``feature_names`` and ``DESCR``. ``eruptions`` and ``waiting`` hold
        each column alone, of shape (272, 1).

    Examples
    --------
    >>> load_old_faithful().eruptions.shape
    (272, 1)
    """
    header, *rows = files(__package__).joinpath("old_faithful.csv").read_text().splitlines()
    data, names = np.loadtxt(rows, delimiter=","), header.split(",")
    columns = {name: data[:, [column]] for column, name in enumerate(names)}
    return Bunch(data=data, feature_names=names, DESCR=_DESCRIPTION, **columns)
