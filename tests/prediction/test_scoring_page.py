"""The Score cases tab, on a network with regressions."""

import bnapp


def test_upload_with_new_values_is_scored(open_page, result_views, price_network):
    content = b"id,area,garden\nA,100,no\nB,200,roof\n"
    query = {"network-view": "Score cases"}
    app = open_page("network", bnapp.Project("prices", price_network), **query)
    app.selectbox(key="network-predict").set_value("price").run()
    assert "The predicted price averages" in result_views[-1].sentence
    app.file_uploader[-1].upload("cases.csv", content).run()
    assert not app.exception and not app.error
    first_note, second_note = result_views[-1].table()["new values"]
    assert first_note == "" and "garden = roof (counted as missing)" in second_note
