"""The report entries, to reorder, remove and download."""

import streamlit as st

from bnapp.charts import style
from bnapp.model.formatting import format_count
from bnapp.project.project import Project
from bnapp.report.document import render_report
from bnapp.ui.components import project_files, widgets
from bnapp.ui.session import session

st.title("Report")
entries, project = session.report, session.project or Project("Report")
if entries:
    widgets.render_answer(f"Your report has {format_count(len(entries), 'result')}.")
else:
    widgets.render_answer("Your report is empty. Click “Add to report” under any result.")
st.caption(
    "It is one web page that opens offline and prints well, with each result's sentence, chart, "
    "settings, source and Python. Save keeps it in your project file."
)
with st.container(horizontal=True, vertical_alignment="bottom"):
    title = st.text_input("Title", "bnapp report", key="_title", persist_state="session", width=300)
    st.download_button(
        "Download report",
        lambda: render_report(title, entries),
        file_name=f"{widgets.to_file_stem(title)}.html",
        mime="text/html",
        on_click="ignore",
        type="primary",
        icon=":material/download:",
        disabled=not entries,
    )
    project_files.render_file_controls(project)

for index, entry in enumerate(entries):
    preceding_entries, next_entries = entries[:index], entries[index + 1 :]
    with st.container(border=True):
        st.caption(widgets.to_markdown(f"{index + 1}. {entry.title}"))
        widgets.render_answer(entry.sentence)
        if entry.figure:
            figure = style.restore_figure(entry.figure)
            widgets.render_chart(figure, entry.sentence, f"entry {index}", entry.min_width)
        row = st.container(horizontal=True)
        new_order = (*preceding_entries[:-1], entry, *preceding_entries[-1:], *next_entries)
        # Keyed by entry, so that keyboard focus follows the entry when it moves.
        up_key, remove_key = f"up {id(entry)}", f"remove {id(entry)}"
        row.button("Move up", up_key, None, session.set_report, (new_order,), disabled=not index)
        row.button(
            "Remove", remove_key, None, session.set_report, (preceding_entries + next_entries,)
        )
