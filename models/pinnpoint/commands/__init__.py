"""The subcommands that need neither training nor the service."""
