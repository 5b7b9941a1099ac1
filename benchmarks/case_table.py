"""The window's table of cases, on large archives. Needs a display, or `xvfb-run`."""

import time

from archives import generated_archive
from measure import print_table
from viewer import Run


def main() -> None:
    run = Run("napari-splice")
    part = run.viewer.window.add_plugin_dock_widget("napari-splice", "Archive")[1]
    rows = part.table.rows

    def milliseconds(action, *arguments, **options) -> str:
        start = time.perf_counter()
        action(*arguments, **options)
        while part.model.opening.running:
            run.idle(0.001)
        part.table.viewport().repaint()
        return f"{(time.perf_counter() - start) * 1e3:,.0f} ms"

    table = []
    for slides in (1000, 10_000, 100_000):
        path = generated_archive(slides, pictures=slides < 100_000)
        line = [f"{slides:,}", milliseconds(part.model.open, path, remember=False)]
        while part.workspace.busy:
            run.idle(0.01)
        line.append(milliseconds(rows.filter, "organ 3"))
        rows.filter("")
        line.append(milliseconds(rows.sort, 1))
        rows.sort(-1)
        table.append(line)
    print_table(["Slides", "Shown", "Filter", "Sort"], table)
    run.viewer.close()


if __name__ == "__main__":
    main()
