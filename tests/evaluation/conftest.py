from tests.archive.fixtures import archive, collection, empty, encoder  # noqa: F401
