"""The file uploader of every page."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import streamlit as st

from bnapp.model.dataset import Dataset
from bnapp.model.errors import InputError
from bnapp.model.network import Network
from bnapp.ui import streamlit_internals
from bnapp.ui.components import widgets
from bnapp.ui.session import Upload, session
from bnapp.ui.widget_state import WidgetKey

if TYPE_CHECKING:
    from bnapp.formats.tables import RawTable

TABLE_TYPES = (
    *("csv", "tsv", "txt", "dat", "xlsx", "xlsm", "xls", "ods", "parquet"),
    *("gz", "bz2", "xz", "zst", "zip"),
)


def render_uploader(
    label: str,
    slot: str,
    on_upload: Callable[[Upload], object],
    types: Sequence[str] | None = TABLE_TYPES,
    **options: Any,
) -> None:
    """Call `on_upload` for each new file, before the page runs, and show its `InputError` here.

    The uploader then empties, so the callback stores whatever must outlive the call.
    `options` go to `st.file_uploader`.
    """
    key = session.cache.get_or_compute(
        ("uploader", slot), None, lambda: WidgetKey[Any](f"{slot} {session.generate_id()}")
    )

    def handle_change() -> None:
        files = key.get() or []
        for file in files if isinstance(files, list) else [files]:
            try:
                on_upload(Upload(file.name, file.getvalue()))
            except InputError as error:
                session.errors.push(slot, add_file_name(error, file.name))
            streamlit_internals.release_uploaded_file(file.file_id)
        session.cache.pop(("uploader", slot))  # Only a new key empties an uploader.

    st.file_uploader(label, types, key=key, on_change=handle_change, **options)
    widgets.render_queued_errors(slot)


def add_file_name(error: InputError, name: str) -> InputError:
    """Name the rejected file in `error`, since the uploader no longer shows it."""
    return error if name in str(error) else InputError(f"{name}: {error}")


def render_retained_uploader(label: str, slot: str, scope: Hashable = None) -> Upload | None:
    """Return the latest file, which stays until it is removed, if its `scope` was the same."""
    cache_slot = ("retained upload", slot)
    render_uploader(label, slot, partial(session.cache.put, cache_slot, scope))
    if upload := session.cache.get(cache_slot, scope):
        st.button(
            widgets.to_markdown(t"Remove {upload.name}"),
            key=f"remove {slot}",
            on_click=session.cache.pop,
            args=(cache_slot,),
            type="tertiary",
            icon=":material/close:",
        )
    return upload


def read_raw_upload(upload: Upload) -> RawTable:
    """Read cases to score, once per file. A raw table keeps identifier columns for the output."""
    from bnapp.formats.tables import read_raw_table

    read_table = partial(read_raw_table, upload.content, upload.name)
    return session.cache.get_or_raise("cases", upload, read_table)


def read_upload(upload: Upload, like: Network | None = None) -> Dataset:
    """Read a table of cases in the states of `like`, once per file, and show the reader's notes."""

    def read_dataset() -> Dataset:
        from bnapp.backends.reading import read_data

        with st.spinner("Reading the file"):
            return read_data(upload.content, upload.name, like=like, measure_all=True)

    data = session.cache.get_or_raise("upload", (upload, like, like and like.recipe), read_dataset)
    if data.recipe and data.recipe.notes:
        st.caption(widgets.to_markdown(" ".join(data.recipe.notes)))
    return data
