"""What a run keeps: model files and their versions, the list of bags, and migrations."""
