"""A small table, from which the tests make files."""

import numpy as np

from tests import reference

HEADER = "area,rooms,price"
ROWS = ["50.5,2,210", "61,3,265.5", "80,3,330", "72.5,4,318", "95,5,420", "44,1,170"]
CLEAN = "\n".join([HEADER, *ROWS]) + "\n"
BARE = "\n".join(ROWS) + "\n"
VALUES = np.loadtxt(ROWS, delimiter=",")
THETA = reference.least_squares(VALUES[:, :2], VALUES[:, 2])


def each_line(change, text=CLEAN):
    return "".join(change(number, line) + "\n" for number, line in enumerate(text.splitlines()))
