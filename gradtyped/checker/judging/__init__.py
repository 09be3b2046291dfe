"""The only place that decides whether a finding is an error. docs/checker.md states the policy."""
