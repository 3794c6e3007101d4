"""What a battle is made of: units, armies and terrain."""
