#!/usr/bin/env python
from moodbase.cli import main

if __name__ == "__main__":
    main()
