"""The processes that run a host: the long-lived service, and a local host that the guest starts.

- `service` is `hetero-boost serve-host`. `settings` declares host.toml, and `configuration` loads
  all that it names.
- `calls` admits each call, and passes a job to `service_call` and a look-up to `lookups`.
- `handles`, `meters` and `lookup_counts` keep count of a guest's jobs, and of what it has had.
- `served_dataset` follows a table as it changes, and `erasure` says when its people are gone.
- `local_main` is a local host's process. It reads `local_orders`, and serves through `local_host`.
- Both kinds read their tables through `datasets`, and answer look-ups from `lookup_cache`.
"""
