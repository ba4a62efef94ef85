"""From text to a result: search, the back ends and the Parser."""
