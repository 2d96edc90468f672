"""Reading files into examples, and choosing the documents of a run."""
