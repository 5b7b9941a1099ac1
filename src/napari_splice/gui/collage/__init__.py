"""The Collage part: the tissue, the exclusion passes and the patches that stand for a slide."""
