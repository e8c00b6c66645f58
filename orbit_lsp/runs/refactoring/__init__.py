"""Changes across a workspace: from a goal to a plan, and from a plan to one proposal."""
