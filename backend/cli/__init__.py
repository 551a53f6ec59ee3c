"""The `surfd` command. Commands defer their heavy imports, so that invalid arguments fail at once."""
