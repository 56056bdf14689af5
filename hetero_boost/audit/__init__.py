"""The privacy audit: train for real, keep each party's view, and measure what it gives away.

An audit runs at neither party. The auditor holds every party's table and plays all of them in one
process, so it can compare what a party infers with the truth.

- `modes` chooses the trials and lays out the result. Start there.
- `trial` runs one training job, while `views` records what each party sees.
- `infer_labels` is a host's attack on the guest's labels. It uses `communities`.
- `recover_cells` is the guest's attack on a host's cells. It uses `least_squares`.
- `attacks` sets both up for each host, and runs them on a trial.

A trial of the sealed protocol gets those attacks too, and more:

- `sealed_views` says what each party can work out from its half of the model.
- `learn_cells` is the guest's attack on a host's cells through the scores.
- `sealed_attacks` runs that, and the host's attack on people outside the job.
"""
