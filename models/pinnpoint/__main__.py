"""`python -m pinnpoint` is the `pinnpoint` command."""

from pinnpoint.cli import main

if __name__ == "__main__":
    main()
