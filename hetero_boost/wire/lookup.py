"""The limits of a look-up, which the guest and a host both keep to.

A look-up is one stateless question to a host. The guest sends ids, and the host answers left or
right at all of its splits for each id that it knows. The guest's half is `guest.lookup`, and the
host's is `host.lookup`.

A sealed model's sides are never shown, so the two parties compute its scores together. That takes
several exchanges, and a set-up that is slower than the look-up itself. So such look-ups are made in
a *session*: a channel that stays open and carries one after another. Its halves are
`guest.lookup_sessions` and `host.lookup_session`.
"""

MAX_IDS = 1000  # in one question
MAX_BITS = 1 << 23  # ids times splits, in one answer
SESSION_IDLE_SECONDS = 300.0  # after which a host ends a session with no look-up
