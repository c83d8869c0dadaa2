"""fs.aster: models of whole life histories."""
