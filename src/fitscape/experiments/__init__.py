"""Selection experiments: what the response says about genetic architecture."""
