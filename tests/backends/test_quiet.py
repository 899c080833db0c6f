"""Filters for warnings that threads leave as they found them."""

import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from gpucomplexity.study.scores import rand_indices
from gpucomplexity_backends.quiet import ignoring, raising


class Noise(UserWarning):
    pass


class Other(UserWarning):
    pass


@pytest.fixture(autouse=True)
def _warnings_are_errors():
    with warnings.catch_warnings(action="error"):
        yield


def is_heard(category, message="something"):
    try:
        warnings.warn(message, category, stacklevel=1)
    except category:
        return True
    return False


def test_only_what_is_named_is_ignored():
    with ignoring(Noise):
        assert not is_heard(Noise)
        assert is_heard(Other)
    with ignoring(Noise, message="one|two"):
        assert not is_heard(Noise, "two words")
        assert is_heard(Noise, "three words")
    with ignoring(Noise, module="openpyxl"):
        assert is_heard(Noise)
    assert is_heard(Noise)


def test_deprecations_are_never_ignored():
    with ignoring(UserWarning):
        assert is_heard(np.exceptions.VisibleDeprecationWarning, "Since 2.0,\nthis is Deprecated")
    for category in (Warning, DeprecationWarning, FutureWarning):
        with pytest.raises(ValueError, match="would hide deprecations"):
            ignoring(category)


def test_raising_holds_for_a_warning_that_was_shown_before():
    with warnings.catch_warnings(record=True, action="default"):
        assert not is_heard(Noise, "stop")
        with raising(Noise, message="stop"):
            assert is_heard(Noise, "stop")


def test_blocks_may_nest_and_may_end_in_any_order():
    before = list(warnings.filters)
    first, second = ignoring(Noise), ignoring(Noise, Other)
    first.__enter__()
    with ignoring(Noise, Other):
        assert not is_heard(Other)
    assert is_heard(Other)
    assert not is_heard(Noise)
    second.__enter__()
    first.__exit__(None, None, None)
    assert not is_heard(Noise)
    second.__exit__(None, None, None)
    assert warnings.filters == before


def test_a_librarys_race_inside_a_block_is_undone():
    before = list(warnings.filters)
    with ignoring():
        first, second = warnings.catch_warnings(action="ignore"), warnings.catch_warnings()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        second.__exit__(None, None, None)
        assert warnings.filters != before
    assert warnings.filters == before


def test_threads_leave_the_filters_as_they_were():
    labels = np.arange(60) // 2
    rand_indices(labels, labels)  # imports add filters
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            before = list(warnings.filters)
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(rand_indices, [labels] * 60, [labels] * 60))
            assert warnings.filters == before
    finally:
        sys.setswitchinterval(interval)


def test_what_a_block_ignores_is_not_shown_while_a_library_has_emptied_the_filters():
    with warnings.catch_warnings(record=True) as shown:
        before = warnings.showwarning
        with ignoring(UserWarning, message="ours"), warnings.catch_warnings():
            warnings.resetwarnings()
            warnings.warn("ours to ignore", stacklevel=1)
            warnings.warn("another", stacklevel=1)
        assert warnings.showwarning is before
    assert [str(warning.message) for warning in shown] == ["another"]
