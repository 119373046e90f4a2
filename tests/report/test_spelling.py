import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from losswright.report.spelling import Scale, shortened, showable, width


@settings(derandomize=True, deadline=None)
@given(st.text(st.characters(), max_size=60), st.integers(4, 40))
def test_shortened_text_fits_on_one_line(text, most):
    short = shortened(text, most)
    assert width(short) <= most
    assert b"\n" not in short.encode()


def test_joiners_and_wide_spaces_stay():
    text = "a\N{ZERO WIDTH NON-JOINER}b\N{IDEOGRAPHIC SPACE}c"
    assert showable(text) == text


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([0.43206, 0.65792], ["0.432", "0.658"]),
        ([61234.5, 70000.0], ["61,234", "70,000"]),
        ([5.872, 6.011, 3e30], ["5.87", "6.01", "3.00e+30"]),
        ([2e-9, 0.0], ["2.00e\N{MINUS SIGN}09", "0.0000000"]),
        ([0.0, None], ["0.0", "\N{EN DASH}"]),
    ],
)
def test_numbers_that_are_read_together_share_their_decimals(values, expected):
    assert list(map(Scale.fitting(values), values)) == expected


def test_a_difference_that_rounds_to_zero_has_no_sign():
    assert list(map(Scale(1, percent=True).signed, [-0.0001, 0.0001, 0.007])) == ["0.0", "0.0", "+0.7"]
