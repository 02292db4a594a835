"""What the studies share: the page that they write, and the comparison of a formula with the classical fits."""

from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import cross_val_predict

from genmodel import measure
from genmodel.baselines.linear import Regression, regress
from genmodel.report.figure import Figure
from genmodel.runner.markdown import markdown
from genmodel.runner.plots import save
from genmodel.table.rows import Rows

DATA = Path(__file__).parents[2] / "data"


class Page:
    """Markdown, with its pictures in the folder `studies` beside it."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.parts = folder, list[str]()
        (folder / "studies").mkdir(parents=True, exist_ok=True)

    def say(self, *paragraphs: str) -> None:
        self.parts += paragraphs

    def code(self, text: object) -> None:
        self.say(f"```text\n{text}\n```")

    def table(self, table: pd.DataFrame, default: str = ".3f", **formats: str) -> None:
        self.say(markdown(table, formats, default))

    def picture(self, figure: Figure, name: str, caption: str) -> None:
        save(figure, self.folder / "studies" / f"{name}.png")
        self.say(f"![{caption}](studies/{name}.png)")

    def reproduced(self, published: Mapping[str, str], found: Mapping[str, Any]) -> None:
        rows = [
            (
                name,
                text,
                found[name] if isinstance(found[name], str) else f"{found[name]:.9g}",
                agrees(text, found[name]),
            )
            for name, text in published.items()
        ]
        table = pd.DataFrame(rows, columns=["figure", "expected", "recomputed", "agrees"])
        self.table(table.assign(agrees=table["agrees"].map({True: "yes", False: "NO"})))


def agrees(published: str, value: Any) -> bool:
    """To the digits that are printed, or within a range written `low to high`."""
    if isinstance(value, str):
        return value == published
    if " to " in published:
        low, high = map(float, published.split(" to "))
        return bool(low <= value <= high)
    return Decimal(float(value)).quantize(Decimal(published)) == Decimal(published)


def classical(x: pd.DataFrame, y: pd.Series, binary: bool = False) -> Regression:
    """genmodel's own least squares or logistic regression, unpenalised."""
    return regress(Rows(x.astype(float), y.to_numpy(float), binary))


def errors(models: Mapping[str, Any], x: pd.DataFrame, y: pd.Series, folds: Any) -> pd.DataFrame:
    """Each model's errors on the rows that it was not fitted on. A formula is evolved afresh in every fold."""
    predictions = {name: cross_val_predict(model, x, y, cv=folds) for name, model in models.items()}
    rows = [
        (name, measure.mae(y, values), np.sqrt(measure.mse(y, values)), measure.r2(y, values))
        for name, values in predictions.items()
    ]
    return pd.DataFrame(rows, columns=["model", "MAE", "RMSE", "R²"])


def winner(table: pd.DataFrame, by: str) -> str:
    return f"Best by cross-validated {by}: **{table['model'][table[by].idxmin()]}**."
