"""Figures as the rows of a Markdown table."""


def print_row(*cells):
    figures = (each if isinstance(each, str) else f"{each:.3g}" if each < 100 else f"{each:,.0f}" for each in cells)
    print("|", " | ".join(figures), "|", flush=True)


def print_head(*columns):
    print_row("", *columns)
    print_row("---", *["---:"] * len(columns))
