"""Runs every timing benchmark that needs no atlas, and prints their tables under headings.

Give some headings' first words to run only those. Needs a display, or `xvfb-run`.
"""

import subprocess
import sys
from pathlib import Path

SECTIONS = {
    "Features": ["features.py"],
    "Annotating": ["annotations.py"],
    "Reading": ["reading.py"],
    "Collage": ["collage.py"],
    "Embedding and indexing": ["encoder.py", "archive.py indexing"],
    "Searching": ["hamming.py", "archive.py leave-one-out scale evaluate", "case_table.py"],
    "Compression": ["compression.py"],
}

if __name__ == "__main__":
    wanted, failures = {word.lower() for word in sys.argv[1:]}, 0
    for heading, scripts in SECTIONS.items():
        if not wanted or heading.split()[0].lower() in wanted:
            print(f"## {heading}\n", flush=True)
            for script, *arguments in map(str.split, scripts):
                line = [sys.executable, Path(__file__).with_name(script), *arguments]
                failures += subprocess.call(line) != 0
    sys.exit(failures)
