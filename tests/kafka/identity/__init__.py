"""The set-up of docs/teams.md, on brokers with ACLs."""
