"""Planning in latent space. Torch only."""
