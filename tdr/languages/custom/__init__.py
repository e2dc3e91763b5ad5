"""Any language, through the `test` setting and JUnit XML."""
