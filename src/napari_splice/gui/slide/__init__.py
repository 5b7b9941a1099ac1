"""The Slide part: where you are on the slide, its scale, and its neighbours in the folder."""
