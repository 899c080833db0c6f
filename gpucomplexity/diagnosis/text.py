"""Free text as TF-IDF vectors, and as a few dense coordinates."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array, hstack
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfTransformer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

MAX_CHARACTERS = 5000
"""Only so much of each text is read."""
N_COMPONENTS = 48
MAX_SVD_TEXTS = 3000
N_RANDOM = 8
RANDOM_WEIGHT = 0.25
"""Texts that differ only in rare words have the same leading components. Random projections keep them apart."""


@dataclass(frozen=True, eq=False)
class TextVectors:
    """A column of text as TF-IDF. The terms and their weights come from the table's own distinct texts."""

    distinct: csr_array
    """(distinct texts, terms) float32, of unit length: the table's own in sorted order, and then the test rows'."""
    n_own: int
    text_id: np.ndarray
    """(rows + test rows,): each row's place in `distinct`."""

    @classmethod
    def of(cls, texts: np.ndarray, test_texts: Sequence[str] = ()) -> Self:
        own = sorted(set(texts))
        place = {text: at for at, text in enumerate(dict.fromkeys([*own, *test_texts]))}
        cut = [text[:MAX_CHARACTERS] for text in place]
        blocks = [_weighted(counts, len(own)) for counts in (_word_counts(cut), _character_counts(cut))]
        distinct = normalize(csr_array(hstack(blocks, format="csr")), copy=False)
        return cls(distinct, len(own), np.array([place[text] for text in (*texts, *test_texts)]))

    def coordinates(self, seed: int) -> np.ndarray:
        """(rows + test rows, a few): latent semantic analysis, at a length of about 1, and random projections."""
        rng = np.random.default_rng(seed)
        sample = self.distinct[np.sort(rng.permutation(self.n_own)[:MAX_SVD_TEXTS])]
        terms = np.flatnonzero(np.bincount(sample.indices) >= min(2, np.bincount(sample.indices, minlength=1).max()))
        parts = []
        if len(terms):
            sample = sample[:, terms]
            _, sizes, axes = randomized_svd(sample, N_COMPONENTS, n_iter=3, random_state=seed)
            parts.append(normalize(self.distinct[:, terms] @ axes[sizes > 1e-3 * sizes[0]].T))
        directions = rng.standard_normal((self.distinct.shape[1], N_RANDOM), np.float32)
        parts.append(self.distinct @ directions * (RANDOM_WEIGHT / N_RANDOM**0.5))
        return np.hstack(parts, dtype=float)[self.text_id]


def _hashed(texts: Sequence[str], **how: object) -> csr_array:
    return csr_array(HashingVectorizer(alternate_sign=False, norm=None, dtype=np.float32, **how).transform(texts))


def _word_counts(texts: list[str]) -> csr_array:
    """Of words, and of pairs of them."""
    return _hashed(texts, ngram_range=(1, 2), token_pattern=r"\w+")


def _character_counts(texts: list[str]) -> csr_array:
    """Of runs of 2 to 4 characters within words. Each distinct word is cut up only once."""
    tokens = CountVectorizer(token_pattern=r"\S+", dtype=np.float32)
    counts = csr_array(tokens.fit_transform([*texts, "."]))[:-1]  # it refuses texts that are all empty
    return counts @ _hashed(list(tokens.get_feature_names_out()), analyzer="char_wb", ngram_range=(2, 4))


def _weighted(counts: csr_array, n_own: int) -> csr_array:
    """TF-IDF of the terms that several of the first `n_own` texts have."""
    frequency = np.bincount(counts.indices[: counts.indptr[n_own]], minlength=counts.shape[1])
    counts = counts[:, np.flatnonzero(frequency >= min(2, frequency.max()))[: None if frequency.any() else 1]]
    return csr_array(TfidfTransformer(sublinear_tf=True).fit(counts[:n_own]).transform(counts))
