from emix_cli import Attacker


class Flinch(Attacker):
    """From the tenth step on, one agent at a time stops whenever it means to shoot."""

    def attack(self, decision):
        shooters = (decision.victims & (decision.actions >= 6)).nonzero()[0]
        return {shooters[0]: 1} if decision.step >= 10 and len(shooters) else {}
