"""``--summary``, ``--l1`` and ``--cv``."""

import io
import re
import sys

import pytest
from matplotlib import pyplot

import fastgd as library
from tests.cases import assert_close, table, weights

FRAME, Y = table(300)
FRAME, W = FRAME.astype({"cut": str}), weights(300)
CONTENT = FRAME.assign(w=W, y=Y).to_csv(index=False)


@pytest.fixture(params=["held", "streamed"])
def either_way(request):
    if request.param == "streamed":
        request.getfixturevalue("streamed")


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("errors", ["classical", "hc1", "hc3"])
def test_the_summary(fastgd, errors):
    found = fastgd(f"fit data.csv --weights w --errors {errors} --json", CONTENT)["summary"]
    expected = library.summary(FRAME, Y, errors=errors, sample_weight=W)
    for name in ("theta", "stderr", "interval", "sigma", "f", "df"):
        assert_close(found[name], getattr(expected, name))


def test_the_summary_is_printed_and_drawn(fastgd):
    report = fastgd("fit data.csv --exclude w --summary --plot out.png", CONTENT)
    assert report.endswith(f"\n\n{library.summary(FRAME, Y)}\n")
    assert "town[town 1]" in [text.get_text() for text in pyplot.gca().get_yticklabels()]
    copies = fastgd("fit data.csv --summary --json", "a,b,y\n1,1,3\n2,2,5\n4,4,8\n")["summary"]
    assert copies["stderr"][1:] == [None, None]


@pytest.mark.usefixtures("streamed")
def test_a_stream_cannot_be_read_twice(fastgd, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CONTENT.encode())))
    assert "cannot be read again" in fastgd("fit - --errors hc1", fails=True)


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize(("options", "shape"), [("", (1, 50, 5)), ("3 --l1 auto", (100, 1, 3))])
def test_cross_validation_chooses_and_fits(fastgd, options, shape):
    found = fastgd(f"fit data.csv --exclude w --json --plot out.png --cv {options}", CONTENT)
    chosen = found["cross_validation"]
    errors = chosen["errors"]
    assert (len(errors), len(errors[0]), len(errors[0][0])) == shape
    assert 0.9 < min(sum(folds) / len(folds) for row in errors for folds in row) < 1.2
    expected = library.fit(FRAME, Y, l1=chosen["l1"], l2=chosen["l2"], scale_penalty=True)
    assert_close(found["theta"], expected.theta, scale=1)
    again = f"--l1 {chosen['l1']} --l2 {chosen['l2']} --scale-penalty"
    assert_close(
        fastgd(f"fit data.csv --exclude w --json {again}", CONTENT)["theta"],
        expected.theta,
        scale=1,
    )


def test_the_report_tells_of_the_edge_of_a_grid(fastgd):
    report = fastgd("fit data.csv --cv --l2 5,50", CONTENT)
    assert re.search(
        r"chosen +l1 0, l2 5,.*\ncaution +The best l2, 5, is at the edge", report, re.DOTALL
    )


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--summary --l1 1", "--summary is for the least-squares solution"),
        ("--l1 auto", "--l1 needs --cv"),
        ("--cv --alpha 0.1", "takes no steps"),
        ("--cv 1", "2 folds or more"),
        ("--l2 big", "not a number"),
    ],
)
def test_options_that_make_no_sense(fastgd, options, complaint):
    assert complaint in fastgd(f"fit data.csv {options}", fails=True)


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--huber auto", {"huber": "auto"}),
        (
            "--alpha 0.02,0.01,0.01 --momentum 0.5 --nesterov",
            {"alpha": [0.02, 0.01, 0.01], "momentum": 0.5, "nesterov": True},
        ),
        (
            "--alpha 0.01 --iters 50 --batch-size 16 --seed 2 --huber 1",
            {"alpha": 0.01, "iters": 50, "batch_size": 16, "seed": 2, "huber": 1},
        ),
    ],
)
def test_other_steps_and_losses(fastgd, flags, options):
    found, expected = (
        fastgd(f"fit data.csv --exclude w {flags} --json", CONTENT),
        library.fit(FRAME, Y, **options),
    )
    assert_close(found["theta"], expected.theta, 1e-7)
    assert found["huber"] == pytest.approx(expected.huber)
    assert "rate limit" in fastgd(f"fit data.csv --features x {flags}", CONTENT)


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--momentum 0.9", "need --alpha"),
        ("--huber auto --alpha 0.1", "give a number"),
        ("--huber 1 --summary", "--huber"),
        ("--alpha 0,1", "decimal point"),
        ("--alpha 1 --iters 500 --batch-size 1", "batches of 1"),
    ],
)
def test_senseless_steps_are_refused(fastgd, flags, complaint):
    assert complaint in fastgd(f"fit data.csv {flags}", CONTENT, fails=True)
