"""IPPO (de Witt et al., 2020): MAPPO with a critic that sees only the agent's own observation."""

from emix_cli import Mappo


class Ippo(Mappo):
    title = "IPPO"
    critic_sees_state = False
