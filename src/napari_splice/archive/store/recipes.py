"""The recipe in use, one that a re-embedding is preparing, and the statistics fitted under it."""

from napari_splice.archive.store.checksums import checked, checksum, is_sound
from napari_splice.archive.store.database import Connection, count_change, set_state, state
from napari_splice.embedding import Recipe
from napari_splice.errors import ArchiveError

_DELETED_AT_ONCE = 200


def read_recipe(connection: Connection) -> Recipe:
    query = f"SELECT {checked('recipes')} FROM recipes WHERE id = ?"
    row = connection.execute(query, (state(connection, "recipe"),)).fetchone()
    if row is None or not is_sound(row):
        raise ArchiveError(
            "The archive's record of its encoder is damaged. Re-embed it, or restore a backup."
        )
    return Recipe.from_json(row[1])


def read_weights(connection: Connection) -> bytes | None:
    """The weights of an encoder that cannot be fetched."""
    query = "SELECT weights FROM recipes WHERE id = ?"
    return connection.execute(query, (state(connection, "recipe"),)).fetchone()[0]


def write_weights(connection: Connection, weights: bytes | None) -> None:
    query = "UPDATE recipes SET weights = ? WHERE id = ?"
    connection.execute(query, (weights, state(connection, "recipe")))


def has_recipe(connection: Connection, recipe_id: int) -> bool:
    return bool(connection.execute("SELECT 1 FROM recipes WHERE id = ?", (recipe_id,)).fetchone())


def use_recipe(connection: Connection, recipe_id: int) -> None:
    if state(connection, "recipe") != recipe_id:
        set_state(connection, "recipe", recipe_id)
        connection.execute("DELETE FROM statistics")
        count_change(connection, "collages")


def drop_other_recipes(connection: Connection, recipe_id: int) -> bool:
    """Delete some of the other recipes' collages, and at last those recipes. True when done."""
    deleted = connection.execute(
        "DELETE FROM collages WHERE id IN (SELECT id FROM collages WHERE recipe_id != ? LIMIT ?)",
        (recipe_id, _DELETED_AT_ONCE),
    ).rowcount
    if not deleted:
        connection.execute("DELETE FROM recipes WHERE id != ?", (recipe_id,))
    return not deleted


def read_statistics(connection: Connection) -> tuple[bytes | None, int]:
    """The stored `ArchiveStatistics`, and the drift since they were fitted."""
    query = f"SELECT {checked('statistics')} FROM statistics WHERE recipe_id = ?"
    row = connection.execute(query, (state(connection, "recipe"),)).fetchone()
    drift = state(connection, "drift") - state(connection, "fitted")
    return row[1] if row and is_sound(row) else None, drift


def write_statistics(connection: Connection, data: bytes) -> None:
    row = state(connection, "recipe"), data
    connection.execute("INSERT OR REPLACE INTO statistics VALUES (?, ?, ?)", (*row, checksum(*row)))
    set_state(connection, "fitted", state(connection, "drift"))
