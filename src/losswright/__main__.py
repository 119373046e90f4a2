"""``python -m losswright``."""

from losswright.cli import main

if __name__ == "__main__":
    main()
