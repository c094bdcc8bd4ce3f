"""A table is a list of rows, each a dict from heading to cell. Cells know how to print."""

import statistics


class Seconds(float):
    def __str__(self):
        unit, scale = ("µs", 1e6) if self < 1e-3 else ("ms", 1e3) if self < 1 else ("s", 1)
        return f"{float(f'{self * scale:.3g}'):g} {unit}"


class Ratio(float):
    def __str__(self):
        return f"{self:,.{0 if self >= 20 else 1 if self >= 3 else 2}f}×"


class Megabytes(float):
    def __str__(self):
        return f"{self:,.{0 if self >= 10 else 1}f} MB"


def shape(X):
    return f"{X.shape[0]:,} × {X.shape[1]:,}"


def markdown(rows):
    headings = list(rows[0])
    lines = [headings, ["---"] * len(headings)]
    lines += [[str(row.get(heading, "")) for heading in headings] for row in rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def summary(rows):
    leads = [row["lead"] for row in rows]
    mean = Ratio(statistics.geometric_mean(leads))
    return f"The leads have a geometric mean of {mean}, and the least is {min(leads)}."
