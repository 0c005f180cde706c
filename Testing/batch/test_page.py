import csv
import io

from LowFieldDenoiseLib.batch.page import csv_text, figure, page, table


def test_text_stays_text_in_a_page():
    name = '"><b>a & b</b>'
    text = page(name, name, table([name], [[name]]), figure(b"\x89PNG", name))
    assert "<b>" not in text
    assert text.count("&quot;&gt;&lt;b&gt;a &amp; b&lt;/b&gt;") == 7


def test_names_stay_text_and_numbers_numbers_in_a_spreadsheet():
    row = ["=1+1", " @a", "-2+3", 'a,"b"\nc', "-2.5", -3]
    rows = list(csv.reader(io.StringIO(csv_text(["+x"], [row]))))
    assert rows == [["'+x"], ["'=1+1", "' @a", "'-2+3", 'a,"b"\nc', "-2.5", "-3"]]
