"""A made-up table for a first fit."""

import numpy as np

from fastgd._cli.table import Table
from fastgd._data.conversion.tables import Named

OPTIONS = {
    "alpha": 0.03,
    "predict": ["7"],
    "intercept": True,
    **dict.fromkeys(("iters", "l2", "l1", "cv", "errors", "huber", "batch_size")),
    "momentum": 0.0,
    "seed": 0,
    **dict.fromkeys(("standardize", "scale_penalty", "summary", "nesterov"), False),
}


def salaries() -> Table:
    """Years of experience, and salaries in thousands, of 30 invented people."""
    person = np.arange(30)
    years = np.round(1 + person / 3 + 0.15 * np.sin(5 * person), 1)
    salary = np.round(32 + 6.5 * years + 6 * np.sin(person**2), 1)
    data = Named(years[:, None], ("years",)), Named(salary, ("salary",)), None
    return Table(data, len(person), ["years"], "salary", data)
