"""The `planet` command. Each subcommand imports what it needs, and no more."""
