"""From a method's name to a learner: finding its class, building it, exploring with it and capturing its update."""
