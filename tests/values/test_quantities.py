from datetime import date, time, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from num2words import num2words

from parlai_pmem.replies.styles import STYLES, styled
from parlai_pmem.text import english
from parlai_pmem.values.dates import Calendar
from parlai_pmem.values.linking import link
from parlai_pmem.values.quantities import DATE, TIME, find_quantities
from parlai_pmem.values.slots import Slot

TODAY = date(2027, 3, 3)  # a Wednesday
seeded = settings(derandomize=True, max_examples=100, deadline=None)


def read(text, **conventions):
    found = find_quantities(text, TODAY, Calendar(**conventions))
    return {text[each.start : each.end]: each.value for each in found}


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("twenty-two of us at half past six pm", {"twenty-two": "22", "half past six pm": "18:30"}),
        ("$1,200.50, or 4,5 stars", {"1,200.50": "1200.5", "4,5": "4.5"}),
        ("Friday at noon for 2", {"Friday": "2027-03-05", "noon": "12:00", "2": "2"}),
        ("next Friday", {"next Friday": "2027-03-12"}),
        ("the 2nd", {"the 2nd": "2027-04-02"}),
        ("January the fifth", {"January the fifth": "2028-01-05"}),
        ("a quarter to 8 in the morning", {"a quarter to 8 in the morning": "07:45"}),
        ("on second thought, I may sit in the sun", {}),
        ("İİ order A12-34 for three", {"three": "3"}),
    ],
)
def test_quantities_are_read_where_they_were_typed(text, found):
    assert read(text) == found


def test_a_domains_own_conventions_settle_unclear_dates():
    assert read("04/05") == {"04/05": "2027-04-05"}
    assert read("04/05", day_first=True) == {"04/05": "2027-05-04"}
    assert read("next Friday", next_is_next_week=False) == {"next Friday": "2027-03-05"}


def test_a_bare_hour_is_one_at_which_the_slot_is_used():
    (quantity,) = find_quantities("7:30", TODAY, Calendar())
    assert Slot(TIME, hours=(11, 22)).read(quantity) == "19:30"
    assert Slot(TIME, hours=(6, 22)).read(quantity) == "07:30"


@seeded
@given(st.integers(0, 99_999))
def test_a_number_in_words_is_that_number(number):
    assert list(read(f"for {num2words(number).replace(',', '')} people").values()) == [str(number)]


@seeded
@given(st.integers(0, 360), st.sampled_from([s for s in STYLES if STYLES[s] == DATE]))
def test_each_date_that_we_say_reads_back(days, style):
    day = (TODAY + timedelta(days % 6 + 1 if style == "weekday" else days)).isoformat()
    assert list(read(styled(day, style), day_first=style.startswith("04")).values()) == [day]


@seeded
@given(st.times(), st.sampled_from([s for s in STYLES if STYLES[s] == TIME]))
def test_each_time_that_we_say_reads_back(clock: time, style):
    assert list(read(styled(f"{clock:%H:%M}", style)).values()) == [f"{clock:%H:%M}"]


@seeded
@given(st.text("0123456789 :./-,amp thİß²٣", max_size=30))
def test_any_text_gives_stretches_in_order_that_dont_meet(text):
    edges = [edge for each in find_quantities(text, TODAY, Calendar()) for edge in each[:2]]
    assert edges == sorted(edges) and all(0 <= edge <= len(text) for edge in edges)


@pytest.mark.parametrize(
    ("text", "comparison"),
    [("under £30", "<"), ("30 pounds or less", "<="), ("at least 30", ">="), ("about 30", None)],
)
def test_a_limit_is_read_on_either_side_of_its_number(text, comparison):
    assert english.limit_around(text, text.index("30"), text.index("30") + 2) == comparison


@pytest.mark.parametrize(
    ("value", "known", "linked"),
    [
        ("VEGETARAIN", ["vegetarian", "vegan"], "vegetarian"),
        ("strict vegan", ["vegetarian", "vegan"], "vegan"),
        ("non vegan", ["vegetarian", "vegan"], None),
        ("yes", ["none", "many"], "many"),
        ("yes", ["none", "few", "many"], None),
    ],
)
def test_a_value_is_linked_only_where_that_is_certain(value, known, linked):
    assert link(value, known) == linked
