"""What ``docs/build.py`` adds to the pages: their code's output, and the reference."""
