"""The benchmark: Orbit and its peers make the same edits of real code, on the same model."""
