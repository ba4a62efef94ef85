"""The schema: typed values, lists, templates and function calls."""
