"""`recbole-vq remove-events`."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from recbole_vq.cli.serving import add_switch, add_unknown, folder_parser, ids
from recbole_vq.cli.store import add_store, use_store


def main(argv: list[str]) -> None:
    parser = folder_parser(
        "remove-events",
        "Take out the events so far that meet all the given conditions. No export, backup or rollback brings them "
        "back, so try it with --dry_run first.",
        "--user=robot-7 --after=2024-03-15T22:00Z --before=2024-03-16T06:00Z",
    )
    add = parser.add_argument
    add("--after", metavar="TIME", help="at this time or later: ISO 8601, which is UTC with no zone, or Unix seconds")
    add("--before", metavar="TIME", help="earlier than this time")
    add("--user", type=ids, action="extend", metavar="IDS", help="of these users: ID,ID or @FILE")
    add("--item", type=ids, action="extend", metavar="IDS", help="with these items: ID,ID or @FILE")
    add_switch(parser, "--dry_run", "only show what would be removed")
    add_unknown(parser)
    add_store(parser)
    given = parser.parse_args(argv)

    from recbole_vq.serving.changes.live_folder import LiveFolder
    from recbole_vq.serving.changes.removing_events import remove_events

    use_store(given.folder, given.store)
    removed = remove_events(
        LiveFolder(given.folder),
        after=given.after,
        before=given.before,
        users=given.user,
        items=given.item,
        dry_run=given.dry_run,
        unknown=given.unknown,
    )
    print(_account(removed, "Would remove" if given.dry_run else "Removed"))


def _account(removed: dict[str, Any], verb: str) -> str:
    counts = "{events:,} events, of {users:,} users and {items:,} items, which leaves {events_left:,}."
    lines = [f"{verb} {counts.format(**removed)}"]
    if removed["first_time"] is not None:
        lines.append(f"From {_time(removed['first_time'])} to {_time(removed['last_time'])}")
    for kind in ("users", "items"):
        if commonest := removed[f"top_{kind}"]:
            lines.append(f"Most, by {kind}: " + ", ".join(f"{name} ({count:,})" for name, count in commonest.items()))
    return "\n".join(lines)


def _time(seconds: float) -> str:
    """A log may have a unit of its own, whose numbers are no dates."""
    with suppress(ValueError, OverflowError, OSError):
        return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
    return f"{seconds:.16g}"
