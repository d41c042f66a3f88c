"""Text as sparse float32 TF-IDF. Where a set is absent, or the size is "tiny", topics stand in.

| Set | Found in |
|---|---|
| 20 Newsgroups' counts | news20_{train,test}.npz and …_labels.npy in the folder RMTFAST_TEXT |
| WordNet's glosses | the folder RMTFAST_WORDNET, or where Debian's package puts it |
"""

import os
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

from .real_data import Split

_DEBIAN_WORDNET = "/usr/share/wordnet"
_MOST_GLOSSES = 100_000


@cache
def newsgroups(size: str = "standard") -> Split:
    """11,315 messages to fit and the later ones to test on: 130,107 words, 20 classes."""
    if size == "tiny" or not (name := os.environ.get("RMTFAST_TEXT")):
        return _topics(size, 11_315, classes=20, length=250)
    folder = Path(name)
    X, X_test = (sparse.load_npz(folder / f"news20_{part}.npz") for part in ("train", "test"))
    y, y_test = (np.load(folder / f"news20_{part}_labels.npy") for part in ("train", "test"))
    return _weighted("20 Newsgroups", X, y, X_test, y_test)


@cache
def wordnet(size: str = "standard", rows: int = _MOST_GLOSSES) -> Split:
    """Up to 100,000 glosses and 17,659 to test on, in 45 classes.

    The columns are the words and pairs of words that occur in two of the rows to fit.
    """
    folder = Path(os.environ.get("RMTFAST_WORDNET", _DEBIAN_WORDNET))
    if size == "tiny" or not (folder / "data.noun").is_file():
        return _topics(size, rows, classes=45, length=20)
    lines = [
        line
        for part in ("adj", "adv", "noun", "verb")
        for line in (folder / f"data.{part}").read_text().splitlines()
        if not line.startswith(" ")  # The licence.
    ]
    lines = [lines[i] for i in np.random.default_rng(0).permutation(len(lines))]
    y = np.array([int(line.split(maxsplit=2)[1]) for line in lines])
    glosses = [line.partition("|")[2] for line in lines]
    words = CountVectorizer(ngram_range=(1, 2), min_df=2)
    X, X_test = words.fit_transform(glosses[:rows]), words.transform(glosses[_MOST_GLOSSES:])
    return _weighted("WordNet", X, y[:rows], X_test, y[_MOST_GLOSSES:])


def _topics(size: str, rows: int, classes: int, length: int) -> Split:
    """Words by Zipf's law. A quarter of each row's follow its class's own order of the words."""
    if size == "tiny":
        rows, classes, length = max(rows // 100, 600), 4, 20
    rng, words, count = np.random.default_rng(0), 4 * rows, rows + rows // 4
    y, frequencies = rng.integers(classes, size=count), 1 / np.arange(10, words + 10)
    ranks = rng.choice(words, (count, length), p=frequencies / frequencies.sum())
    ranks += (rng.random(ranks.shape) < 0.25) * 37 * y[:, None]
    places = np.repeat(np.arange(count), length), ranks.ravel() % words
    X = sparse.csr_matrix((np.ones(ranks.size), places), shape=(count, words))
    return _weighted("topics (a stand-in)", X[:rows], y[:rows], X[rows:], y[rows:])


def _weighted(
    name: str, X: sparse.spmatrix, y: NDArray, X_test: sparse.spmatrix, y_test: NDArray
) -> Split:
    tfidf = TfidfTransformer(sublinear_tf=True).fit(X)
    X, X_test = (tfidf.transform(counts).astype(np.float32) for counts in (X, X_test))
    return Split(name, X, y.astype(np.int64), X_test, y_test.astype(np.int64))
