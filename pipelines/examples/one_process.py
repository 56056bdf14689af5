"""Both parties in one process, over the in-memory channel."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from sklearn.datasets import load_diabetes

from hetero_boost import Guest, Host, Params
from hetero_transfer import memory_pair

X, y = load_diabetes(return_X_y=True, as_frame=True)
guest_end, host_end = memory_pair()
guest, host = Guest({"lab": guest_end}), Host(host_end)

# Closing the end frees the host if the guest fails before it calls.
with ThreadPoolExecutor() as threads, closing(guest_end):
    served = threads.submit(host.fit, X.iloc[:, 4:])
    model = guest.fit(X.iloc[:, :4], y, Params(rounds=5, depth=3))
    print("the guest sees", [entry["column"] for entry in model.summary["importance"]])
    print("the host sees", served.result())
