"""Every message of a job, in the order in which it is sent. Both parties read this one table.

A transfer variable has a name, the party that sends it, and a message type from `messages.proto`.
It is sent under a tag, a few integers that say where the job stands. The receiver names the
variable and the tag that it expects next, and anything else ends the job. So the parties cannot
drift apart unnoticed. docs/protocol.md explains each step.

A consent is the message with which a host accepts a request.
"""

from hetero_boost.errors import Refusal
from hetero_boost.wire import messages_pb2 as messages
from hetero_transfer.channel import Variable
from hetero_transfer.wire_pb2 import Array

# Parties with different versions refuse each other. To stay compatible with released parties, add
# fields whose absence means what they did, and leave this number alone.
VERSION = 2

# The numbers of a job's tables, as tags give them.
MAIN = 0  # the table to train on, or to score
VALIDATION = 1

# Opening a job. No tag.
OPEN = Variable("open", "guest", messages.Open)
CONSENT = Variable("consent", "host", messages.Consent)
COLUMN_CHOICES = Variable("column_choices", "guest", messages.ColumnChoices)  # if it has any
CHOICES_ACCEPTED = Variable("choices_accepted", "host", messages.Nothing)
RELEASED = Variable("released", "host", messages.Number)  # answers `release` and `prune`
PUBLISHED = Variable("published", "host", messages.Published)  # in training, after matching

# Matching ids. Tagged (table).
ID_OFFER = Variable("id_offer", "guest", messages.IdOffer)
ID_REPLY = Variable("id_reply", "host", messages.IdReply)
SAME_IDS = Variable("same_ids", "guest", messages.Number)
BLINDED_IDS = Variable("blinded_ids", "guest", Array)
REBLINDED_IDS = Variable("reblinded_ids", "host", Array)
HOST_TAGS = Variable("host_tags", "host", Array)
MATCHED = Variable("matched", "guest", Array)
# The task `match` has only `blinded_ids`, `id_reply`, this in place of `reblinded_ids`, and then
# `host_tags`.
SHUFFLED_IDS = Variable("shuffled_ids", "host", Array)

# Tuning. Each fit then has all that training has after matching. No tag.
FOLDS = Variable("folds", "guest", messages.Folds)
FITS_ALLOWED = Variable("fits_allowed", "host", messages.Nothing)

# In prediction, if the host has consented to tell. No tag.
DRIFT = Variable("drift", "host", messages.Drift)

# Walking the trees. The first is tagged (table), and the others (table, step).
PREDICT_START_ROUND = Variable("predict_start_round", "guest", messages.Number)
QUESTION = Variable("question", "guest", messages.Question)
ANSWER = Variable("answer", "host", Array)

# Setting up for training. No tag.
BOOSTER_DIM = Variable("booster_dim", "guest", messages.Number)
KEY = Variable("key", "guest", messages.Key)
LATTICE_SETUP = Variable("lattice_setup", "guest", messages.LatticeSetup)  # in place of a key
SHAPES = Variable("shapes", "host", messages.Shapes)
HINT = Variable("hint", "host", Array)  # only under the lattice protocol. Tagged (part).

# Before each round, and after the last. Tagged (the number of rounds so far).
SAVED = Variable("saved", "host", messages.Nothing)
STOP_FLAG = Variable("stop_flag", "guest", messages.StopFlag)

# Each tree. Tagged (round, class).
SAMPLE = Variable("sample", "guest", messages.Sample)
GRADIENTS = Variable("gradients", "guest", Array)

# Each level of a tree. Tagged (round, class, level).
NODES = Variable("nodes", "guest", messages.Nodes)
SUMS = Variable("sums", "host", messages.Sums)
# The lattice protocol has these in place of `gradients`, `nodes` and `sums`. The last two have the
# number of their pass as a fourth part of the tag.
NODE_COUNT = Variable("node_count", "guest", messages.Number)
VECTORS = Variable("vectors", "guest", Array)
FLOODED_SUMS = Variable("flooded_sums", "host", Array)
CHOICES = Variable("choices", "guest", messages.Choices)
SPLITS = Variable("splits", "host", messages.Splits)

# The sealed protocol has these in place of all those for walking, trees and levels.
SEALED_WALK = Variable("sealed_walk", "guest", messages.SealedWalk)  # tagged (table)
SEALED_SETUP = Variable("sealed_setup", "guest", messages.SealedSetup)
SEALED_TERMS = Variable("sealed_terms", "host", messages.SealedTerms)
SEALED_COLUMNS = Variable("sealed_columns", "guest", messages.SealedColumns)  # (round, class)
SCORED = Variable("scored", "host", Array)  # a bit for each row that gets a score; tagged (table)
# Both parties send these at once, as they compute on secret shares. Tagged (table, exchange).
GUEST_SHARES = Variable("guest_shares", "guest", Array)
HOST_SHARES = Variable("host_shares", "host", Array)

# Screening. No tag. `root_count` follows matching, and `column_numbers` follows `published`. Each
# table is then set up as for training, and has the root of a tree for each (table, root).
ROOT_COUNT = Variable("root_count", "guest", messages.Number)
COLUMN_NUMBERS = Variable("column_numbers", "host", messages.ColumnNumbers)
SCREENED = Variable("screened", "guest", messages.Nothing)

# Storing the new version. No tag.
COMMIT = Variable("commit", "guest", messages.Nothing)
COMMITTED = Variable("committed", "host", messages.Nothing)

# A look-up session has `open` and `consent`, and then these for each look-up. No tag. The
# protocol's own messages come after `known_ids`, and again after `scored_ids`.
LOOKUP = Variable("lookup", "guest", messages.Lookup)
KNOWN_IDS = Variable("known_ids", "host", messages.LookupVerdict)
WANT_SCORES = Variable("want_scores", "guest", messages.Nothing)
SCORED_IDS = Variable("scored_ids", "host", messages.LookupVerdict)  # of the known ones


def require_version(guest_version: int) -> None:
    """At a host, refuse a guest that speaks another version of these messages."""
    if guest_version != VERSION:
        raise Refusal(f"it speaks protocol version {VERSION}, not {guest_version}")
