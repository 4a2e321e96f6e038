"""Markdown tables that also line up in a terminal."""


def markdown(header: list[str], rows: list[list[str]]) -> str:
    """The first column is set flush left, the others flush right."""
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]

    def line(cells: list[str]) -> str:
        rest = (cell.rjust(width) for cell, width in zip(cells[1:], widths[1:], strict=True))
        return "| " + " | ".join([cells[0].ljust(widths[0]), *rest]) + " |"

    return "\n".join(map(line, [header, rule, *rows]))
