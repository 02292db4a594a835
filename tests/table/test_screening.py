"""Counters, identifiers and leaks are caught; honest columns are left alone."""

import numpy as np
import pandas as pd
import pytest

from genmodel.errors import GenmodelError
from genmodel.table import read, screen, target

ROWS = 2000
RANDOM = np.random.default_rng(0)
NOISE = RANDOM.normal(size=ROWS)
EVENT = RANDOM.random(ROWS) < 0.2
AMOUNT = RANDOM.gamma(2, 50, ROWS)
SHUFFLED = RANDOM.permutation(ROWS)


def judged(values, keep=(), **columns):
    table = read(pd.DataFrame({**columns, "noise": NOISE[: len(values)], "y": values}))
    y = target(table, "y")
    return screen(table.frame.drop(columns="y"), y.values, binary=y.binary, keep=keep)


@pytest.mark.parametrize(
    ("name", "cells", "what"),
    [
        ("n", np.arange(ROWS), "a row counter"),
        ("rownames", np.arange(ROWS) + 1, "a row counter"),
        ("n", SHUFFLED + 10_000, "an identifier"),
        ("n", np.sort(RANDOM.choice(3 * ROWS, ROWS, replace=False)), "an identifier"),
        ("CustomerID", RANDOM.integers(10**9, size=ROWS), "an identifier"),
        ("customer_id", SHUFFLED // 3, "an identifier"),
        ("who", [f"C{i}" for i in SHUFFLED], "an identifier or free text"),
        ("email", ["" if i % 4 else f"{i}@example.com" for i in SHUFFLED], "an identifier or free text"),
        ("c", [7] * ROWS, "constant"),
        ("c", [None] * ROWS, "empty"),
    ],
)
def test_left_out_of_a_file_sorted_by_target(name, cells, what):
    found = judged(np.sort(EVENT), **{name: cells})
    assert (found.left_out, found.leaks) == ({name: what}, {})
    assert not judged(np.sort(EVENT), keep=[name], **{name: cells}).left_out


HONEST = {
    "amount": AMOUNT,
    "sorted_amount": np.sort(RANDOM.choice(10**6, ROWS, replace=False)),
    "logged": 1_700_000_000 + np.arange(ROWS),
    "logged_ms": 1_700_000_000_000 + np.arange(ROWS),
    "opened": pd.date_range("2020-01-01", periods=ROWS),
    "store_id": SHUFFLED % 12,
    "paid": RANDOM.integers(10**6, size=ROWS),
    "town": [f"T{i % 500}" for i in SHUFFLED],
    "flag": np.where(SHUFFLED % 2, 1, np.nan),
    "strong": EVENT * 3 + NOISE,
    "often_blank": np.where(RANDOM.random(ROWS) < np.where(EVENT, 0.9, 0.05), np.nan, NOISE),
}


@pytest.mark.parametrize("values", [EVENT, AMOUNT * 3 + 1000, (AMOUNT + 1) * EVENT], ids=["binary", "law", "zeros"])
def test_honest_columns_stay(values):
    found = judged(values, **HONEST)
    assert (found.left_out, found.leaks) == ({}, {})


@pytest.mark.parametrize(
    ("values", "cells", "how"),
    [
        (EVENT, AMOUNT * EVENT, "zero"),
        (EVENT, NOISE * (EVENT ^ (SHUFFLED < 4)), "zero"),
        (EVENT, np.where(EVENT, NOISE, np.nan), "blank"),
        (EVENT, np.where(EVENT & (SHUFFLED % 3 > 0), "2024-01-01", ""), "blank"),
        (EVENT, AMOUNT + 1000 * EVENT, "value"),
        (EVENT, np.where(EVENT, 2, 1 + 2 * (SHUFFLED % 2)), "value"),
        (EVENT, np.where(EVENT, "closed", np.where(NOISE > 0, "open", "new")), "value"),
        (SHUFFLED < 15, AMOUNT * (SHUFFLED < 15), "zero"),
        (AMOUNT, AMOUNT, "copy"),
        (AMOUNT, AMOUNT.round(2), "copy"),
        (AMOUNT, pd.cut(AMOUNT, [0, 50, 100, np.inf], labels=["low", "mid", "high"]), "bands"),
        (AMOUNT * EVENT, EVENT * (1 + SHUFFLED % 3), "zero"),
    ],
)
def test_leaks_stop_with_their_name(values, cells, how):
    with pytest.raises(GenmodelError, match=f"column 'tell' gives the answer away: .*{how}.*--keep"):
        judged(values, tell=cells).stop_on_leak()
    assert not judged(values, keep=["tell"], tell=cells).leaks


MOST = EVENT & (SHUFFLED % 10 < 7)


@pytest.mark.parametrize(
    ("values", "cells"),
    [
        (EVENT, 1 * MOST),
        (EVENT, 1 - MOST),
        (~EVENT, MOST),
        (EVENT, AMOUNT * MOST),
        (EVENT, np.where(MOST, "yes", "no")),
        (EVENT, np.where(MOST, "written off", np.where(NOISE > 0, "open", "new"))),
        (EVENT, np.where(MOST, np.where(NOISE > 0, "moved", "price"), "stayed")),
        (EVENT, np.where(SHUFFLED % 10 == 9, np.nan, MOST)),
        (AMOUNT * EVENT, 1 * MOST),
    ],
)
def test_a_flag_that_only_events_have_stops_or_is_noted(values, cells):
    assert f"for {MOST.sum()} of the {EVENT.sum()} " in judged(values, tell=cells).leaks["tell"]
    few = judged(values[:200], tell=cells[:200])
    assert not few.leaks
    assert "'tell' may be a leak" in few.notes[0]


def test_a_flag_stops_from_fifty_rows():
    event = np.arange(ROWS) < 80
    assert not judged(event, tell=np.arange(ROWS) < 49).leaks
    assert judged(event, tell=np.arange(ROWS) < 50).leaks


def test_flags_that_err_or_are_rare_or_rule_the_event_out_stay():
    found = judged(EVENT, errs=MOST | (SHUFFLED < 60), rare=EVENT & (SHUFFLED < 600), fixed=~EVENT & (SHUFFLED < 1400))
    assert (found.leaks, found.notes) == ({}, [])


def test_laws_and_tiny_tables_are_not_leaks():
    count, x = SHUFFLED % 4, np.arange(100.0, 300)
    for found in (
        judged(count * AMOUNT, count=count, price=AMOUNT),
        judged(3 * x + 1000, x=x),
        judged(np.arange(18) < 9, x=np.linspace(0, 1, 18)),
    ):
        assert (found.left_out, found.leaks) == ({}, {})


@pytest.mark.filterwarnings("error")
def test_huge_values_are_screened_quietly():
    found = judged(AMOUNT * 1e200, x=NOISE * 1e200)
    assert (found.left_out, found.leaks) == ({}, {})


def test_no_public_table_loses_a_column(shared):
    paths = sorted((shared / "suite").glob("*.csv.gz"))
    assert paths
    for path in paths:
        table = read(path)
        y = target(table, "target")
        found = screen(table.frame.drop(columns="target"), y.values, binary=y.binary)
        assert (path.name, found.left_out, found.leaks, table.notes + found.notes) == (path.name, {}, {}, [])


def test_the_gift_gives_the_response_away(shared):
    frame = read(shared / "suite/charity_respond.csv.gz").frame
    frame["gift"] = read(shared / "suite/charity_gift.csv.gz").frame["target"]
    assert list(screen(frame.drop(columns="target"), frame["target"].to_numpy(), binary=True).leaks) == ["gift"]
