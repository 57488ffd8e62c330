"""Files that hold both sides of a corpus: tables, translation memories and message catalogues."""
