"""A column of text as TF-IDF weights of its words, by scikit-learn's vectoriser."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from .columns import Column

# Text that fewer rows have is never stored: it predicts little, and may name a person.
FEWEST_ROWS = 3
_MOST_TERMS = 200_000
# Fragments help where a text has few words. In a long one they would multiply the work.
_LONGEST_WITH_FRAGMENTS = 300
_FEWEST_WORDS = 3
_SAMPLED_TEXTS = 1000
# Scripts without spaces: Thai, kana and Chinese characters. Each character counts as a word.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORDS: Any = {"ngram_range": (1, 2), "token_pattern": rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+"}
_FRAGMENTS: Any = {"analyzer": "char_wb", "ngram_range": (4, 4)}
_PROSE = re.compile(rf"[{_UNSPACED}]{{2}}|[^\W\d_{_UNSPACED}][^\s{_UNSPACED}]*")


def is_prose(texts: list[str]) -> bool:
    """Whether cells hold several words each, as identifiers and most names do not."""
    counts = [len(_PROSE.findall(text)) for text in texts[:_SAMPLED_TEXTS]]
    return bool(np.mean(counts) >= _FEWEST_WORDS)


@dataclass(frozen=True)
class Words:
    """A feature for each term: (1 + log count)·idf, scaled so that a row has unit length.

    terms: words and pairs of words.
    fragments: runs of four characters within a word, which join its forms and misspellings.
    idf: of the terms, and then of the fragments.
    """

    name: str
    terms: tuple[str, ...]
    fragments: tuple[str, ...]
    idf: tuple[float, ...]

    kind: ClassVar = "text"

    def __post_init__(self) -> None:
        if not 0 < len(self.idf) == len(set(self.terms)) + len(set(self.fragments)) == self.width:
            raise ValueError("a text's terms must be distinct, each with a weight")

    @classmethod
    def fit(cls, column: Column) -> "Words | None":
        """None if no term recurs."""
        from sklearn.feature_extraction.text import TfidfVectorizer

        texts = _documents(column)
        short = np.mean(list(map(len, texts))) <= _LONGEST_WITH_FRAGMENTS
        vocabularies: list[tuple[str, ...]] = [(), ()]
        idf: list[float] = []
        for place, settings in enumerate([_WORDS, _FRAGMENTS][: 1 + int(short)]):
            vectoriser = TfidfVectorizer(min_df=FEWEST_ROWS, max_features=_MOST_TERMS, **settings)
            try:
                vectoriser.fit(texts)
            except ValueError:  # It has found no term.
                continue
            vocabularies[place] = tuple(vectoriser.get_feature_names_out())
            idf += vectoriser.idf_.tolist()
        return cls(str(column.name), vocabularies[0], vocabularies[1], tuple(idf)) if idf else None

    @property
    def width(self) -> int:
        return len(self.terms) + len(self.fragments)

    @property
    def names(self) -> list[str]:
        fragments = [f"{self.name}~{fragment.replace(' ', '_')}" for fragment in self.fragments]
        return [f"{self.name}: {term}" for term in self.terms] + fragments

    @cached_property
    def _vectorisers(self) -> list[Any]:
        from sklearn.feature_extraction.text import TfidfVectorizer

        vectorisers, weights = [], np.split(np.array(self.idf), [len(self.terms)])
        parts = zip((self.terms, self.fragments), weights, (_WORDS, _FRAGMENTS), strict=True)
        for vocabulary, idf, settings in parts:
            if vocabulary:
                vectorisers.append(
                    TfidfVectorizer(vocabulary=vocabulary, sublinear_tf=True, **settings)
                )
                vectorisers[-1].idf_ = idf
        return vectorisers

    def encode(self, column: Column, *_: Any) -> Any:
        from scipy import sparse

        texts = _documents(column.as_text())
        parts = [vectoriser.transform(texts) for vectoriser in self._vectorisers]
        return sparse.hstack(parts, "csr") / np.sqrt(len(parts))


def _documents(column: Column) -> list[str]:
    return column.each(lambda text: "" if column.is_missing(text) else text, object).tolist()
