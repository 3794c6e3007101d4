"""A program that stands in for StarCraft II: the simulator, behind the calls of the game's raw interface."""
