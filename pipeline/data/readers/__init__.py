"""One reader for each layout, and the parsing of tables that they share."""
