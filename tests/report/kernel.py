"""Cells in a real Jupyter kernel."""

import nbclient
import nbformat


def run_cells(folder, *sources):
    """Return each cell's outputs. An error is one of them, and the next cell still runs.

    A source that is given twice is one cell that runs again, and is sent with its id as JupyterLab does.
    """

    def send_id(cell, **_):
        client.kc.session.metadata = {"cellId": f"cell-{sources.index(cell.source)}"}

    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    client = nbclient.NotebookClient(notebook, allow_errors=True, timeout=300, on_cell_execute=send_id)
    client.execute(cwd=str(folder))
    return [cell.outputs for cell in notebook.cells]
