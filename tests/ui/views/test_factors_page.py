"""Uploads on the Factors page."""


def test_uploaded_factor_is_selected_and_invalid_file_is_named(open_page, result_views):
    app = open_page("factors")
    files = [
        ("cost.csv", b"Rain,Value\nfalse,2\ntrue,3\n", "text/csv"),
        ("invalid.csv", b"Rain,Value\nfalse,-1\ntrue,3\n", "text/csv"),
    ]
    app.file_uploader[-1].set_value(files).run()
    assert not app.exception
    assert app.multiselect("factors-multiply-own").value == ["cost.csv"]
    assert result_views[-1].sentence == "cost.csv is a factor over Rain: 2 rows, totalling 5."
    (error,) = app.error
    assert "invalid" in error.value and "Row 1" in error.value
    assert not app.run().error
