"""The Archive part: the lab's indexed slides and their diagnoses."""
