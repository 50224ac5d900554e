"""The world model, the actor and critic, and their losses. Torch only."""
