import pytest

import structpred as sp
from structpred.tables import read_table


def read(text):
    def is_record(cells):
        return cells[0].isdecimal()

    return read_table(text.splitlines(), "t.csv", lambda names: "full_name" in names, is_record)


@pytest.mark.parametrize(
    "text",
    [
        'id,full name\n1,"Zoé, A"\n2,',
        "My list;;\n;;\n ID ; Full-Name ;\n1; Zoe\u0301, A ;\n;;\n\n2\n",
        'sep=\t\n"id"\t"full_name"\n"1"\t"Zoé, A"\n2\t',
        "id|FULL NAME\n1|Zoé, A\n2|",
    ],
)
def test_ways_of_saving_a_table_read_alike(text):
    table = read(text)
    assert table.headings == ["id", "full_name"]
    assert [row.cells for row in table.rows] == [["1", "Zoé, A"], ["2", ""]]


def test_rows_know_their_lines():
    assert [row.line for row in read('\n1,"a\nb"\n\n2,c').rows] == [2, 5]


def test_a_bare_quote_between_tabs_joins_no_lines():
    assert [row.cells[1] for row in read('1\t"a\n2\tb"').rows] == ['"a', 'b"']


@pytest.mark.parametrize("text", ["", "words alone", "l,a\n2,b"])
def test_no_line_is_dropped_where_there_is_no_header(text):
    assert read(text) is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,full name\n1,a,b", "line 2 has 3 cells, but line 1 has 2"),
        ('1,a\n2,"b\n3,c', "line 2: unexpected end"),
        ("full name;x,full name", "line 1 could be separated by ',' or by ';'"),
    ],
)
def test_a_doubtful_table_is_refused(text, cause):
    with pytest.raises(sp.StructpredError, match=f"t.csv, {cause}"):
        read(text)
