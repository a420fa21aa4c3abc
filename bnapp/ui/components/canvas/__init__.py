"""The graph canvas that all pages share: a viewer and an arc editor."""

from bnapp.ui.components.canvas.component import render_graph as render_graph
from bnapp.ui.components.canvas.editor import render_arc_editor as render_arc_editor
