"""What the guest makes for people to read: a version's report, and a screening's figures."""
