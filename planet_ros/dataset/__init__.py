"""From bags to the steps that a model trains on."""
