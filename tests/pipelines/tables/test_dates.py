"""Dates as people write them."""

import datetime

import dateutil.parser
import pyarrow as pa
import pytest

from hetero_boost.data.date_orders import DateOrders
from hetero_boost.data.dates import DateReader, day_of_cell, looks_like_dates, read_dates


def test_the_column_overrules_the_date_order_that_is_given(read):
    assert read("id,x\n1,02/01/1970\n2,13/01/1970\n", date_order="mdy")[1] == [1, 12]


def test_no_order_is_asked_for_where_it_makes_no_difference(read):
    assert read("id,x\n1,02/02/1970\n")[1] == [32]


def seconds_of(cell):
    """Read one cell as a column and as an online request does. The two must agree."""
    text = pa.array([cell])
    assert looks_like_dates(text)
    [moment] = read_dates("x", text, "dmy").times.to_pylist()
    assert day_of_cell(cell, "dmy") == moment.timestamp() // 1 / 86400
    return moment.replace(tzinfo=None, microsecond=0).isoformat(" ")


EXPORTED = {
    "2023-04-10 00:00:00": "10APR2023|10apr23|10-APR-23|10-Apr-2023|Monday, April 10, 2023|"
    "April 10th, 2023|Apr 10, 23|10. April 2023|10 avr. 2023|10 de abril de 2023|10-abr-2023|"
    "lunedì 10 aprile 2023|10 kwietnia 2023|10 Nisan 2023|2023年4月10日|2023년 4월 10일|"
    "2023. 04. 10.|10. 4. 2023|2023-Apr-10|10/Apr/2023|Mo, 10.04.2023",
    "2023-04-01 00:00:00": "APR2023|April 2023|2023m4|2023M04|2023q2|2023 Q2|2 Q 2023|04/2023|"
    "2023-04|1er avril 2023|Apr  1 2023 12:00:00:000AM",
    "2023-04-10 13:30:00": "10APR2023:13:30:00.000|10apr2023 13:30:00|Apr 10 2023  1:30PM|"
    "20230410T133000|20230410T153000+0200|20230410T133000Z|20230410_133000|20230410 133000|"
    "10-APR-23 01.30.00.000000 PM|10-APR-23 03.30.00.000000000 PM EUROPE/BERLIN|"
    "10-APR-23 03.30.00.000000 PM +02:00|10 Apr 2023 13:30:00:123|20230410 13:30:00|"
    "2023-04-10 15:30:00.0000000 +02:00|2023-04-10 15:30:00+02|2023-04-10 13:30:00 UTC|"
    "Mon Apr 10 06:30:00 2023 PDT|Mon Apr 10 15:30:00 CEST 2023|10.04.2023 15:30:00.00 CEST|"
    "Mon, 10 Apr 2023 09:30:00 -0400|10/Apr/2023:13:30:00 +0000|2023-04-10-13.30.00.000000|"
    "Mon Apr 10 2023 15:30:00 GMT+0200 (Central European Summer Time)|10/04/2023 1:30 p. m.|"
    "2023-04-10T15:30:00+02:00[Europe/Paris]|10.04.2023, 13:30 Uhr|2023-04-10 09:30:00 EDT",
}


@pytest.mark.parametrize("moment", EXPORTED)
def test_exported_forms_are_dates(moment):
    cells = EXPORTED[moment].split("|")
    assert {cell: seconds_of(cell) for cell in cells} == dict.fromkeys(cells, moment)


@pytest.mark.parametrize("cell", ["20230410", "2023.04", "SKU-2023", "10ABC2023", "10.0.0.12"])
def test_numbers_and_codes_are_no_dates(cell):
    assert not looks_like_dates(pa.array([cell]))


@pytest.mark.parametrize("blank", [".", "-", "None", " NULL "])
def test_what_is_missing_among_numbers_is_missing_among_dates(read, blank):
    assert read(f"id,x\n1,1970-01-02\n2,{blank}\n")[1] == [1, None]


@pytest.mark.parametrize("cell", ["15-MAR-55", "15MAR55", "15/03/55"])
def test_two_digit_years_get_a_warning_with_their_range(read, cell):
    with pytest.warns(UserWarning, match=r"two digits.*from \d{4} to \d{4}.*2055-03-15"):
        read(f"id,x\n1,{cell}\n")


@pytest.mark.parametrize("cells", [["8.1.10", "9.3.20", "7.14.12"], ["8.0.32", "8.0.33"]])
def test_versions_are_categories(read, cells):
    with pytest.warns(UserWarning, match="versions.*`categorical`"):
        assert read(one_column(cells))[1] == cells


def test_versions_stay_dates_for_a_model_that_has_them_so():
    reader = DateReader(None, DateOrders(), known=["x"])
    with pytest.warns(UserWarning, match="two digits"):
        [moment] = reader.read("x", pa.array(["7.14.12"])).to_pylist()
    assert moment.date().isoformat() == "2012-07-14"


def test_a_stray_word_among_rarer_forms_is_named_and_leaves_categories(read):
    cells = ["10APR2023", "11APR2023", "soon"]
    with pytest.warns(UserWarning, match="'soon'.*read as categories"):
        assert read(one_column(cells))[1] == cells


def test_a_zone_with_several_meanings_gets_a_warning(read):
    with pytest.warns(UserWarning, match="CST.*UTC-6"):
        assert read("id,x\n1,1970-01-01 06:00 CST\n")[1] == [0.5]


def test_a_setting_goes_before_the_remembered_order_only_if_it_has_changed():
    orders = DateOrders(given="mdy", found={"Opened": "dmy"})
    assert orders.expected("opened", None) == orders.expected("opened", "mdy") == "dmy"
    assert DateOrders(found={"opened": "dmy"}).expected("opened", "mdy") == "mdy"


def test_an_order_that_differs_from_training_gets_a_warning():
    reader = DateReader(None, DateOrders(found={"x": "dmy"}))
    with pytest.warns(UserWarning, match="month first, but was day first in training"):
        reader.read("x", pa.array(["02/13/2023"]))


def one_column(cells):
    return "id,x\n" + "".join(f"{row},{cell}\n" for row, cell in enumerate(cells))


@pytest.mark.parametrize("time", ["", " 10:30", " 10:30:00.1234567891"])  # pandas reads the last
def test_years_of_two_digits_do_not_move_with_the_clock(monkeypatch, time):
    class LaterDate(datetime.date):
        @classmethod
        def today(cls):
            return cls(2040, 1, 1)

    monkeypatch.setattr(datetime, "date", LaterDate)
    monkeypatch.setattr(dateutil.parser.DEFAULTPARSER.info, "_year", 2040)
    assert seconds_of(f"15-MAR-76{time}").startswith("1976-03-15")
    assert seconds_of(f"15/03/75{time}").startswith("2075-03-15")


def test_a_day_and_a_serial_number_is_no_date():
    assert not looks_like_dates(pa.array(["20230410_987654", "20230411_556677"]))
