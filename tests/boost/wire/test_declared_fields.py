"""Every variable and field that can cross is declared here, with who learns what from it.

Weigh a new one against docs/privacy.md before you add it.
"""

from hetero_boost.wire import messages_pb2, variables
from hetero_transfer import wire_pb2
from hetero_transfer.channel import Variable

# For each variable, who receives it, its type, and what it tells beyond the fields of that type.
VARIABLES = {
    "open": ("host", "Open", "that the guest wants a job"),
    "consent": ("guest", "Consent", "that the host accepts"),
    "column_choices": ("host", "ColumnChoices", "nothing beyond its fields"),
    "choices_accepted": ("guest", "Nothing", "that no choice conflicts with the host's own rules"),
    "released": ("guest", "Number", "how many things the host has freed or deleted"),
    "published": ("guest", "Published", "that the host has read its matched rows"),
    "id_offer": ("host", "IdOffer", "that a table is to be matched"),
    "id_reply": ("guest", "IdReply", "that the host will match it"),
    "same_ids": ("host", "Number", "whether both have exactly the same ids"),
    "blinded_ids": ("host", "Array", "nothing: the guest's ids, under a fresh secret"),
    "reblinded_ids": ("guest", "Array", "with the host's tags, which of its ids the host has"),
    "shuffled_ids": ("guest", "Array", "with the host's tags, how many of its ids the host has"),
    "host_tags": ("guest", "Array", "nothing of the host's other ids, which are blinded"),
    "matched": ("host", "Array", "which of its ids are common to all, and each one's repeats"),
    "folds": ("host", "Folds", "that tuning starts"),
    "fits_allowed": ("guest", "Nothing", "that the host's policy and caps allow all of the fits"),
    "drift": ("guest", "Drift", "whether the host has a profile of this version"),
    "predict_start_round": ("host", "Number", "for how many rounds the guest has scores"),
    "question": ("host", "Question", "that the walk through the trees goes on"),
    "answer": ("guest", "Array", "which way each row that it asked about goes at each split"),
    "booster_dim": ("host", "Number", "the trees in a round, and so the number of classes"),
    "key": ("host", "Key", "that training starts"),
    "lattice_setup": ("host", "LatticeSetup", "that training starts"),
    "hint": ("guest", "Array", "nothing, under ring-LWE: the host's binned table, encrypted"),
    "node_count": ("host", "Number", "how many nodes of a level need sums"),
    "vectors": ("host", "Array", "nothing: each node's gradients, under a fresh secret each"),
    "flooded_sums": ("guest", "Array", "each bin's sums in each node, as `sums` does"),
    "shapes": ("guest", "Shapes", "that the host has binned its columns"),
    "saved": ("guest", "Nothing", "that the host has stored the rounds so far"),
    "stop_flag": ("host", "StopFlag", "that the guest has stored them too"),
    "sample": ("host", "Sample", "that a tree starts"),
    "gradients": ("host", "Array", "nothing: a fresh ciphertext for each row"),
    "nodes": ("host", "Nodes", "that the guest wants a level's sums"),
    "sums": ("guest", "Sums", "nothing beyond its fields"),
    "choices": ("host", "Choices", "that the guest has chosen a level's splits"),
    "splits": ("guest", "Splits", "nothing beyond its fields"),
    "sealed_walk": ("host", "SealedWalk", "that a table is to be scored"),
    "sealed_setup": ("host", "SealedSetup", "that training starts"),
    "sealed_terms": ("guest", "SealedTerms", "that the host's policy allows the job"),
    "sealed_columns": ("host", "SealedColumns", "that a tree starts"),
    "scored": ("guest", "Array", "which rows the host's policy lets it have a score for"),
    "guest_shares": ("host", "Array", "who owns each split, and which of its own has won"),
    "host_shares": ("guest", "Array", "the same, each round's id, and any opened score or loss"),
    "lookup": ("host", "Lookup", "that the guest wants scores, in a look-up session"),
    "known_ids": ("guest", "LookupVerdict", "which of the ids the host has"),
    "want_scores": ("host", "Nothing", "that the guest has walked the trees"),
    "scored_ids": ("guest", "LookupVerdict", "which known ids are within the cap on scorings"),
    "root_count": ("host", "Number", "roughly how many classes there are, or if rows have weights"),
    "column_numbers": ("guest", "ColumnNumbers", "that the host's policy allows the screening"),
    "screened": ("host", "Nothing", "that the guest has all the sums"),
    "commit": ("host", "Nothing", "that the guest keeps the version"),
    "committed": ("guest", "Nothing", "that the host has stored it"),
}

# For each message type, and each of its fields, who learns what.
FIELDS = {
    "Open": {
        "protocol": "host: the version of the guest's messages",
        "job_id": "host: a random id",
        "task": "host: whether to count, screen, train, predict, prune or release",
        "dataset": "host: which of its own tables to use",
        "id_columns": "host: the names of the guest's id columns, only if the guest started it",
        "model_id": "host: a random id, which links the jobs of one model",
        "share_id": "host: which of its own shares to use",
        "training": "host: see Training",
        "check_only": "host: that no job will follow",
        "pruned": "host: which versions the guest has given up",
        "hide_partitions": "host: the mode",
        "training_protocol": "host: the protocol's name",
        "share_proof": "host: see ShareProof",
        "screening": "host: see Screening",
        "tuning": "host: see Tuning",
        "id_count": "host: how many ids the guest has; only in the task `match`",
        "shap": "host: that the guest wants SHAP values",
        "wants_drift": "host: that the guest is no released one",
    },
    "ShareProof": {
        "rounds": "host: how many rounds the model has, which it knows",
        "digest": "host: whether its share has the splits that the guest's trees name",
        "finished": "host: whether the job resumes",
    },
    "Training": {
        "version_id": "host: a random id",
        "start_round": "host: how many rounds are kept",
        "rounds": "host: the most rounds to add",
        "depth": "host: the trees' depth",
        "bins": "host: the most bins of a column",
        "key_bits": "host: the key's length",
        "validation_dataset": "host: that there are validation rows, and in which of its tables",
        "guest_rounds": "host: how many first rounds leave its columns out; only if sealed",
        "needs_loss": "host: that the job stops by the loss; only if sealed",
        "chooses_columns": "host: that `ignore` or `monotone` may name some of its columns",
        "column_numbers": "host: see KnownNumbers",
        "repeats": "host: that the guest may have several rows for one person",
    },
    "Tuning": {"folds": "host: how many folds there are", "trials": "host: see Tuning.Trial"},
    "Tuning.Trial": {
        "rounds": "host: the most rounds of a trial",
        "depth": "host: its trees' depth",
        "bins": "host: its most bins of a column",
        "guest_rounds": "host: how many first rounds leave its columns out; only if sealed",
        "needs_loss": "host: that the trial stops by the loss; only if sealed",
        "row_sample": "host: the fraction of the rows that a tree learns from; only if sealed",
    },
    "Folds": {
        "fold_of_row": "host: each matched row's fold; all have about the same mix of labels",
        "booster_dim": "host: the trees in a round, and so the number of classes",
        "fits": "host: which trials and folds an earlier job has not finished",
    },
    "Screening": {
        "bins": "host: the most bins of a column",
        "key_bits": "host: the key's length",
        "compare_dataset": "host: that there is a second period, and in which of its tables",
        "repeats": "host: that the guest may have several rows for one person",
    },
    "ColumnNumbers": {"numbers": "guest: its columns' numbers, and so which it no longer has"},
    "Consent": {
        "tuning": "guest: that the host can tune",
        "shap": "guest: that the host allows SHAP values; only if it asked",
        "tells_drift": "guest: that the host's policy has share_drift",
        "fingerprints": "guest: whether the host's tables have changed, by a keyed hash",
        "hide_partitions": "guest: the mode that it asked for",
        "noise": "guest: the standard deviation of the host's noise",
        "training_protocol": "guest: the protocol that it asked for",
        "id_parts": "guest: how many id columns each of the host's tables has",
        "share_verdict": "guest: see ShareVerdict",
        "column_offer": "guest: see ColumnOffer",
        "max_repeated_rows": "guest: the policy's max_ids; only if it asked for repeats",
    },
    "Drift": {"columns": "guest: how many of the host's columns have drifted in the matched rows"},
    "ShareVerdict": {
        "state": "guest: whether a prediction would find its share, which a refusal tells too",
        "reason": "guest: why not, without any path",
    },
    "KnownNumbers": {
        "by_place": "host: the numbers that it gave in an earlier job",
        "count": "host: how many of its numbers that job used",
    },
    "ColumnOffer": {
        "count": "guest: how many columns the host has had for this guest, dropped ones too",
        "names": "guest: see ColumnOffer.NamesEntry",
        "disputed": "guest: which numbers differ between the model and the dataset",
        "lost": "guest: which numbers the host has lost its record of",
        "is_first": "guest: that the host has no earlier numbers of this dataset for this guest",
    },
    "ColumnOffer.NamesEntry": {
        "key": "guest: the number of a column whose name the host publishes",
        "value": "guest: that name",
    },
    "ColumnChoices": {
        "ignore": "host: which of its columns the guest leaves out",
        "monotone": "host: see ColumnChoices.MonotoneEntry",
    },
    "ColumnChoices.MonotoneEntry": {
        "key": "host: which of its columns the guest constrains",
        "value": "host: whether the guest expects scores to rise or to fall with it",
    },
    "Published": {
        "columns": "guest: see Published.Column",
        "numbers": "guest: which columns the host has added, dropped or moved since earlier jobs",
        "is_disputed": "guest: that the model's numbers are not the dataset's",
    },
    "Published.Column": {
        "column": "guest: which column the host has chosen to describe",
        "name": "guest: its name, if the host publishes it",
        "reason": "guest: a text that the host wrote for it",
    },
    "IdOffer": {
        "count": "host: how many ids the guest has",
        "whole_set": "host: nothing from the blinded digest; from its presence, that it is alone",
    },
    "IdReply": {
        "count": "guest: how many ids the host has",
        "whole_set": "guest: with the next field, whether both have the same ids",
        "own_whole_set": "guest: nothing else, since the digest is blinded",
    },
    "Number": {"value": "either: see the variables of this type"},
    "Key": {
        "modulus": "host: a fresh public key",
        "slot_bits": "host: whether rows are uneven, and roughly the largest noise of any host",
    },
    "LatticeSetup": {
        "matrix_seed": "host: a fresh public matrix",
        "slot_bits": "host: whether rows are uneven, and roughly the largest noise of any host",
    },
    "Shapes": {"columns": "guest: how many columns the host has"},
    "Shapes.Shape": {
        "bins": "guest: how many bins a column has",
        "categorical": "guest: whether it holds categories",
        "monotone": "guest: whether scores must rise or fall with it",
        "has_missing": "guest: whether any matched row lacks a value",
        "fullest": "guest: which bin has the most rows",
    },
    "Sample": {
        "columns": "host: which of its columns a tree may use",
        "rows": "host: which rows the tree learns from, unless partitions are hidden",
    },
    "Nodes": {
        "count": "host: how many nodes are meant",
        "node_of_row": "host: which rows are together in a node, which hints at their labels",
    },
    "Sums": {
        "count": "guest: how many sums follow, which it knows",
        "ciphertexts": "guest: each bin's sums in each node, which hint at the rows' bins",
    },
    "Choices": {
        "choices": "host: how many of its splits have won",
        "nodes": "host: which rows are in those nodes, unless partitions are hidden",
    },
    "Choices.Choice": {
        "column": "host: which of its columns has won",
        "left": "host: which bins go left",
    },
    "Splits": {
        "ids": "guest: a serial number for each split",
        "left": "guest: which way each row goes, which narrows down its bin",
    },
    "StopFlag": {
        "stop": "host: whether training ends",
        "rounds": "host: how many rounds are kept",
        "metrics": "host: see StopFlag.MetricsEntry; only if the guest opts in",
    },
    "StopFlag.MetricsEntry": {
        "key": "host: the name of a table and of a metric",
        "value": "host: how good the model is",
    },
    "Question": {
        "first_row": "host: where a batch of rows starts",
        "rows": "host: how long it is",
        "splits": "host: which of its splits rows have reached, or with hidden partitions all",
        "waiting": "host: which rows have reached each, unless partitions are hidden",
    },
    "Lookup": {
        "protocol": "host: the version of the guest's messages",
        "dataset": "host: which of its own tables to use",
        "model_id": "host: which model is being served",
        "version_id": "host: which version of it",
        "ids": "host: the ids that are being scored, even those that it does not have",
        "explain": "host: that the guest wants reasons",
        "shap": "host: that it wants them by SHAP values",
        "share_proof": "host: see ShareProof",
    },
    "LookedUp": {
        "known": "guest: which of those ids the host has",
        "splits": "guest: how many splits the host has, which it knows",
        "left": "guest: which way each known id goes at every one of them",
        "published": "guest: see Published",
    },
    "SealedWalk": {
        "start_round": "host: for how many rounds the guest has scores",
        "rounds": "host: how many rounds the scores will include",
        "booster_dim": "host: the trees in a round, and so the number of classes",
    },
    "SealedSetup": {
        "objective": "host: the kind of loss, and so whether labels are classes or amounts",
        "columns": "host: how many columns the guest has",
        "sampled_rows": "host: how many rows each tree learns from, but not which",
    },
    "SealedTerms": {
        "columns": "guest: how many columns the host has",
        "min_rounds": "guest: that setting of the host's policy",
        "min_rows": "guest: that setting of the host's policy",
        "measured_tables": "guest: whose loss the host's policy lets it see",
    },
    "SealedColumns": {
        "guest": "host: which of the guest's columns a tree may use, by number",
        "host": "host: which of its own columns a tree may use",
    },
    "LookupVerdict": {
        "ids": "guest: see the variables of this type",
        "refusal": "guest: see Abort",
    },
    "Nothing": {},
    "Frame": {
        "piece": "either: see Piece",
        "abort": "either: see Abort",
        "goodbye": "either: that the other party has finished",
    },
    "Piece": {
        "name": "either: which variable this is part of",
        "tag": "either: the table, round, class, level or step",
        "data": "either: the variable's message",
        "last": "either: where the message ends",
    },
    "Abort": {
        "code": "either: what kind of failure ended the job",
        "reason": "either: why, without any cell, id, column name, path or third party",
    },
    "Array": {
        "dtype": "either: the type of the entries",
        "shape": "either: how many there are",
        "data": "either: see the variable or field of this type",
    },
}


def defined_types():
    """Return the descriptor of every message type that can cross, by its name in its file."""
    waiting = [
        *messages_pb2.DESCRIPTOR.message_types_by_name.values(),
        *wire_pb2.DESCRIPTOR.message_types_by_name.values(),
        *(variable.message.DESCRIPTOR for variable in defined_variables()),
    ]
    found = {}
    while waiting:
        descriptor = waiting.pop()
        name = descriptor.full_name.removeprefix(f"{descriptor.file.package}.")
        if name in found:
            assert found[name] is descriptor, f"two types are called {name}"
            continue
        found[name] = descriptor
        waiting += descriptor.nested_types
        waiting += [field.message_type for field in descriptor.fields if field.message_type]
    return found


def defined_variables():
    return [value for value in vars(variables).values() if isinstance(value, Variable)]


def test_every_field_of_every_message_is_declared():
    defined = {name: set(kind.fields_by_name) for name, kind in defined_types().items()}
    assert defined == {name: set(fields) for name, fields in FIELDS.items()}


def test_every_variable_is_declared_with_its_receiver_and_type():
    receiver_of = {"guest": "host", "host": "guest"}
    defined = {
        variable.name: (receiver_of[variable.sender], variable.message.DESCRIPTOR.name)
        for variable in defined_variables()
    }
    assert defined == {name: (receiver, kind) for name, (receiver, kind, _) in VARIABLES.items()}


def test_every_declaration_of_a_field_says_who_learns_what():
    declarations = [text for fields in FIELDS.values() for text in fields.values()]
    learners = {text.partition(": ")[0] for text in declarations}
    assert learners == {"guest", "host", "either"}
