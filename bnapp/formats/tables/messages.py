"""Templates for the notes on what a reader skipped. `rows` is a count with its noun."""

NO_HEADER = "The file has no column names, so they are numbered."
TITLE_ROWS = "Skipped {rows} above the column names."
UNITS_ROW = "Skipped a row of units below the column names."
HEADING_ROWS = "Took {rows} below the column names as headings, and not as data."
FOOTER_ROWS = "Skipped {rows} below the data, from “{first_cell:.40}”."
SUBTOTAL_ROWS = "Skipped {rows} of subtotals."
OTHER_SHEETS = "Read the sheet “{sheet}”, and not {other_sheets}."
