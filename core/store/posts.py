"""The bot's own messages. A post with no ref was being sent, and may have arrived."""

from dataclasses import dataclass

import sqlalchemy as sa

from core.store.tables import posts, threads
from core.values import Thread

# Every step runs these, and building a statement takes longer than running it.
_IS_THE_POST = sa.and_(*(posts.c[name] == sa.bindparam(f"its_{name}") for name in ("thread_id", "seq", "part")))
_INSERT = posts.insert()
_SET_REF = posts.update().where(_IS_THE_POST).values(ref=sa.bindparam("new_ref"))
_REF = sa.select(posts.c.ref).where(_IS_THE_POST)


@dataclass(frozen=True)
class PostId:
    """Names one message by the event that it shows. An event may take several parts, as a long answer does."""

    thread: Thread
    seq: int
    part: int = 0

    @property
    def key(self) -> str:
        return f"shellhand-{self.thread.id}-{self.seq}-{self.part}"

    @property
    def stand_in(self) -> "PostId":
        """Names the note that is posted if this message can't be."""
        return PostId(self.thread, self.seq, -1 - self.part)


class PostStore:
    def __init__(self, connection: sa.Connection) -> None:
        self._db = connection

    def add(self, post: PostId) -> None:
        self._db.execute(_INSERT, {"thread_id": post.thread.id, "seq": post.seq, "part": post.part})

    def set_ref(self, post: PostId, ref: str) -> None:
        self._db.execute(_SET_REF, {**_key_of(post), "new_ref": ref})

    def delete(self, post: PostId) -> None:
        self._db.execute(posts.delete().where(_IS_THE_POST), _key_of(post))

    def delete_unsent(self, thread: Thread) -> None:
        """Forgets the posts that were begun and then given up."""
        self._db.execute(posts.delete().where(posts.c.thread_id == thread.id, posts.c.ref.is_(None)))

    def exists(self, post: PostId) -> bool:
        return self._db.execute(_REF, _key_of(post)).first() is not None

    def ref(self, post: PostId) -> str | None:
        return self._db.scalars(_REF, _key_of(post)).first()

    def latest_of(self, thread: Thread, seqs: list[int]) -> int | None:
        """Returns the latest of these events that has a message."""
        posted = sa.select(posts.c.seq).filter_by(thread_id=thread.id, part=0).where(posts.c.ref.is_not(None))
        return max(set(self._db.scalars(posted)).intersection(seqs), default=None)

    def seq_shown_by(self, thread: Thread, ref: str) -> int | None:
        """Returns the seq of the event whose first message this is."""
        return self._db.scalars(sa.select(posts.c.seq).filter_by(thread_id=thread.id, ref=ref, part=0)).first()

    def has_ref(self, channel: str, ref: str) -> bool:
        return self._any_in(channel, posts.c.ref == ref)

    def is_sending(self, channel: str) -> bool:
        """A post that was given up does not count. The thread's deliveries have moved on past it."""
        return self._any_in(channel, posts.c.ref.is_(None) & (posts.c.seq > threads.c.delivered_seq))

    def _any_in(self, channel: str, condition: sa.ColumnElement[bool]) -> bool:
        found = sa.select(posts.c.seq).join(threads).where(condition, threads.c.channel == channel)
        return self._db.scalar(found) is not None


def _key_of(post: PostId) -> dict[str, object]:
    return {"its_thread_id": post.thread.id, "its_seq": post.seq, "its_part": post.part}
