"""The subcommands that train and report."""
