"""Programs that are run by hand, and the stored results that the manual's tables come from."""
