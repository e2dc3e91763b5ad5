"""The morning page: it presents what `tdr.service` reports, and carries a person's decisions."""
