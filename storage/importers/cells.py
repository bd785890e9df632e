"""A table's cells as numbers, times and words. What is ambiguous or wrong is refused with its place."""
# pyright: reportUnknownMemberType=false

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Final, NoReturn, Self

import numpy as np
import numpy.typing as npt
import pandas as pd

from ...engine.errors import UserError

Floats = npt.NDArray[np.float64]
Flags = npt.NDArray[np.bool_]

_BLANKS: Final = ("", "-", "na", "n/a", "nan", "nat", "null", "none", "<na>")
_FIRST_MS, _LAST_MS = 1_577_836_800_000, 4_102_444_800_000  # 2020 and 2100
_TIME_CURE: Final = "Write it as Unix seconds, or like 2026-04-13T12:00:00Z."


@dataclass(frozen=True, slots=True)
class Table:
    path: Path
    frame: pd.DataFrame  # indexed by each row's number in the file
    unit: str  # what those numbers count: "line", "row" or "record"

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def columns(self) -> list[str]:
        return list(self.frame.columns)

    def where(self, keep: Flags) -> Self:
        return self if keep.all() else replace(self, frame=self.frame[keep])

    def refuse(self, bad: Flags, column: str, complaint: str) -> None:
        """Raise for the first of the bad cells, if there is one."""
        if bad.any():
            self._raise(int(bad.argmax()), column, complaint)

    def _raise(self, at: int, column: str, complaint: str) -> NoReturn:
        cell: Any = self.frame[column].iloc[at]
        shown = "an empty cell" if pd.isna(cell) is True else repr(str(cell)[:60])
        place = f"{self.path}, {self.unit} {self.frame.index[at]}, column {column!r}"
        raise UserError(f"{place}: {shown} {complaint}")

    def is_text(self, column: str) -> bool:
        return not pd.api.types.is_numeric_dtype(self.frame[column])

    def texts(self, column: str) -> tuple[npt.NDArray[np.intp], list[str]]:
        """Each row's index into the column's distinct texts. Blanks are ""."""
        cells = self.frame[column]
        codes, distinct = pd.factorize(cells.map(str, na_action="ignore") if cells.dtype == object else cells)
        values: list[Any] = distinct.tolist()
        whole = (int(v) if isinstance(v, float) and v.is_integer() else v for v in values)
        return codes, [unicodedata.normalize("NFKC", str(value)).strip() for value in whole] + [""]

    def words(self, column: str) -> tuple[npt.NDArray[np.intp], list[str]]:
        """As `texts`, in lower case."""
        codes, texts = self.texts(column)
        return codes, ["" if (word := text.casefold()) in _BLANKS else word.rstrip(".") for text in texts]

    def choices(self, column: str, meanings: Mapping[str, float]) -> Floats:
        """What each word stands for; NaN for a blank."""
        codes, words = self.words(column)
        unknown = np.array([bool(word) and word not in meanings for word in words])[codes]
        self.refuse(unknown, column, f"is not understood. Write one of: {', '.join(list(meanings)[:8])}.")
        return np.array([meanings.get(word, np.nan) for word in words])[codes]

    def numbers(self, column: str) -> Floats:
        """NaN for a blank."""
        if not self.is_text(column):
            values = self.frame[column].to_numpy(float, na_value=np.nan)
        else:
            text = self._text(column).str.replace(r"(?i)[\s$']|p?usdc?", "", regex=True)
            text = text.str.replace("−", "-").str.replace(r"^\((.*)\)$", r"-\1", regex=True)
            values = _floats(self._with_points(text, column))
            self.refuse(np.isnan(values) & self._filled(column), column, "is not a number. Correct the cell.")
        self.refuse(np.isinf(values), column, "is not a finite number. Correct the cell.")
        return values

    def times_ms(self, column: str) -> Floats:
        """Unix milliseconds, NaN for a blank. A number's unit follows from its size; no zone means UTC."""
        cells = self.frame[column]
        if pd.api.types.is_datetime64_any_dtype(cells):
            values = _milliseconds(pd.to_datetime(cells, utc=True))
        elif not self.is_text(column) or _mostly(self._text(column), r"[\d,.]+(?:[eE]\+?\d+)?"):
            values = self.numbers(column)
            scale = np.select([values < 1e11, values < 1e14, values < 1e17], [1e3, 1, 1e-3], 1e-6)
            values = np.round(values * scale)
        else:
            values = self._dates(column)
        self.refuse((values < _FIRST_MS) | (values > _LAST_MS), column, f"is no likely time. {_TIME_CURE}")
        return values

    def _text(self, column: str) -> "pd.Series[str]":
        text = self.frame[column].astype("string[pyarrow]").fillna("").str.strip()
        return text.mask(text.str.lower().isin(_BLANKS), "")

    def _filled(self, column: str) -> Flags:
        return (self._text(column) != "").to_numpy(bool)

    def _with_points(self, text: "pd.Series[str]", column: str) -> "pd.Series[str]":
        """One cell that can be read only one way settles what a comma means in its whole column."""
        has_comma, has_point = _holds(text, ","), _holds(text, r"\.")
        if not has_comma.any():
            return text
        grouped = _holds(text, r"^[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?$")
        mixed = "does not write its decimals as the rest of the column does. Use a point throughout."
        if (has_comma & ~grouped).any():
            self.refuse(has_point & ~_holds(text, r"^[-+]?[1-9]\d{0,2}(?:\.\d{3})+,\d*$"), column, mixed)
            return text.str.replace(".", "", regex=False).str.replace(",", ".")
        if not (has_point | _holds(text, ",.*,")).any():
            self.refuse(has_comma, column, "may hold thousands or decimals. Write numbers without a comma.")
        return text.str.replace(",", "")

    def _dates(self, column: str) -> Floats:
        text = self._text(column).str.replace(r"\s*(UTC|GMT)$", "Z", regex=True)
        values = _milliseconds(pd.to_datetime(text, utc=True, format="ISO8601", errors="coerce"))
        other = np.isnan(values) & _holds(text, r"\d{4}|\d[/.]\d+[/.]\d")
        if other.any():
            parts = text.str.extract(r"^(\d{1,2})[/.-](\d{1,2})[/.-]\d").astype(float).to_numpy()
            day_first, month_first = bool((parts[:, 0] > 12).any()), bool((parts[:, 1] > 12).any())
            if day_first == month_first:
                unclear = f"may have its day or its month first. {_TIME_CURE}"
                self.refuse(~np.isnan(parts[:, 0]) & (parts[:, 0] != parts[:, 1]), column, unclear)
            zoned = other & _holds(text, r"\s(?:[A-Z]{1,3}T|GMT.+|UTC.+)$")
            self.refuse(zoned, column, f"names its time zone in a way that is ambiguous. {_TIME_CURE}")
            dates = pd.to_datetime(text[other], utc=True, format="mixed", dayfirst=day_first, errors="coerce")
            values[other] = _milliseconds(dates)
        self.refuse(np.isnan(values) & self._filled(column), column, f"is not a time. {_TIME_CURE}")
        return values


def _holds(text: "pd.Series[str]", pattern: str) -> Flags:
    return text.str.contains(pattern).to_numpy(bool)


def _mostly(text: "pd.Series[str]", pattern: str) -> bool:
    return 2 * _holds(text, f"^{pattern}$").sum() > (text != "").sum()


def _floats(text: "pd.Series[str]") -> Floats:
    return pd.to_numeric(text, errors="coerce").to_numpy(float, na_value=np.nan)


def _milliseconds(times: "pd.Series[pd.Timestamp]") -> Floats:
    naive = times.dt.tz_localize(None).to_numpy("datetime64[ms]")
    return np.where(np.isnat(naive), np.nan, naive.astype("i8"))
