"""Problem files and spreadsheets."""
