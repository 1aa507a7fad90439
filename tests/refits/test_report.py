from refits.report import Table, p_value


def test_a_p_value_is_rounded_on_the_page_and_whole_in_the_download():
    table = Table("tests", "Tests", ["p"], [[p_value(p)] for p in (0.000012, 0.04567, None)], digits=1)
    assert list(table.shown_rows()) == [[("<\N{NO-BREAK SPACE}0.001", True)], [("0.046", True)], [("–", True)]]
    assert table.as_csv().split() == ["p", "1.2e-05", "0.04567", '""']
