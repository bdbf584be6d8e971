"""Plans in and out of a board: readers yield records, links and ordering arrange them, and one writer stores them."""
