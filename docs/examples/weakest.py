"""An opponent of your own: emix train --map 3m --opponent weakest:Weakest"""

from emix_cli import Opponent, Situation


class Weakest(Opponent):
    """Each unit attacks the weakest agent in its reach, and otherwise walks towards the nearest one."""

    def act(self, battle: Situation, unit: int) -> int:
        life = battle.foes.health + battle.foes.shield
        in_reach = [foe for foe in range(len(life)) if battle.avail[unit, self.ATTACK + foe]]
        return self.ATTACK + min(in_reach, key=lambda foe: life[foe]) if in_reach else battle.towards[unit]
