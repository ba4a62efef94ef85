"""The HTTP interface and the playground."""
