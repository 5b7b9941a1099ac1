from tests.archive.fixtures import archive, collection, empty, encoder  # noqa: F401
from tests.archive.voting import voting_archive, voting_collection  # noqa: F401
