"""The sealed protocol: boosting in which sums, gradients, leaves and sides are only ever shared.

A *secret share* is one of two numbers that add up to a secret. The guest has one and the host the
other, and either alone is uniform. `hetero_crypto.secret_sharing` computes on them. A row's *side*
is whether it goes left or right at a split. The outline is Squirrel's (Lu et al., 2023).

Both parties run the modules of this folder, in step, each on its own shares. The guest is the
*first* party. A number that only the guest knows, such as a penalty, is its share of that number,
and the host's share is zero.

    fixed_point    how scores and sums are held as integers, and why none overflows
    link           the exchanges, over a job's channel
    opening        all that is ever shown to a party
    candidates     the splits that a party offers
    gradients      each row's gradient and hessian, by `curves` and for several classes `softmax`
    grower         one tree, by `search` for each level and `leaves` at the end
    walk           the scores that trees give
    loss           the mean loss, where the host's policy lets the guest see it
    trainer        one round, from all of those

`guest` and `host` are the two halves of the protocol seam.
"""
