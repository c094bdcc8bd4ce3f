"""A made-up table for a first fit."""

import numpy as np

from fastgd._cli.table import Table
from fastgd._data.conversion.tables import Named

OPTIONS = {"alpha": 0.03, "iters": None, "predict": ["7"], "standardize": False, "l2": 0.0}
OPTIONS |= {"intercept": True}


def salaries() -> Table:
    """Years of experience, and salaries in thousands, of 30 invented people."""
    person = np.arange(30)
    years = np.round(1 + person / 3 + 0.15 * np.sin(5 * person), 1)
    salary = np.round(32 + 6.5 * years + 6 * np.sin(person**2), 1)
    data = Named(years[:, None], ("years",)), Named(salary, ("salary",)), None
    return Table(data, len(person), ["years"], "salary", data)
