"""Models in other toolkits' formats."""
