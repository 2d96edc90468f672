"""`python -m dasbench`."""

from dasbench.cli.app import main

if __name__ == "__main__":
    main()
