from playwright.sync_api import expect

from tests.browsing import assert_accessible, sign_in

HEADER = "Patient ID;Visit date;IP address;anxious;GAD 2;GAD 3;GAD 4;GAD 5;GAD 6;GAD 7"


def test_a_large_file_is_mapped_previewed_and_stored_by_a_worker(page, served, tmp_path):
    comment = "x" * 1000
    rows = [f"imported-{at};03/02/2024;{comment};0;1;1;1;1;1;1" for at in range(300)]
    (tmp_path / "visits.csv").write_text("\n".join([HEADER, *rows]))
    sign_in(page, served, "data-entry")
    page.get_by_role("link", name="Import", exact=True).click()
    assert_accessible(page)
    page.get_by_label("File").set_input_files(tmp_path / "visits.csv")
    page.get_by_role("button", name="Check the file").click()

    expect(page.get_by_text("no column for GAD-7 item gad1")).to_be_visible()
    assert_accessible(page)
    page.get_by_label("3 February 2024").check()
    page.get_by_role("group", name="Whose patients are these?").get_by_role("radio").first.check()
    page.get_by_label("anxious", exact=True).select_option("gad1")
    page.get_by_role("button", name="Answer and check again").click()

    expect(page.get_by_role("row", name="imported-0 2024-02-03 6")).to_be_visible()
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.get_by_text("Stored 300 new patients, 300 responses.")).to_be_visible()
    assert not list((served.path / "scratch" / "imports").iterdir())

    page.get_by_text("Undo this whole import").click()
    page.get_by_role("button", name="Undo the import").click()
    expect(page.get_by_text("Patients removed: 300")).to_be_visible()
