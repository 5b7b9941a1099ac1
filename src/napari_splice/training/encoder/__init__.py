"""Training the tile encoder by distillation from a larger one."""
