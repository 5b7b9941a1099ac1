"""What the window knows and does, without napari or a widget, so it is tested without them."""
