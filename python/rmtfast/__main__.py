"""`python -m rmtfast` is the `rmtfast` command."""

from ._cli import main

if __name__ == "__main__":
    raise SystemExit(main())
