"""Drawing an environment as it plays, for the `render` of other libraries' interfaces."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from emix_cli.base.errors import known_name
from emix_cli.envs.scenes import Scene
from emix_cli.render.film import PAINTERS
from emix_cli.render.style import BACKEND_TITLES

RENDER_MODES = "human", "rgb_array"
SECONDS_A_STEP = 0.1


class Screen:
    def __init__(self, mode: str, title: str) -> None:
        self.mode, self._title = known_name("render mode", mode, RENDER_MODES), f"{title} · {BACKEND_TITLES['sim']}"
        self._window: Any = None

    def show(self, scene: Scene) -> NDArray[np.uint8] | None:
        picture = np.array(PAINTERS[type(scene)]([scene]).paint(0))
        if self.mode == "rgb_array":
            return picture
        from matplotlib import pyplot

        if self._window is None:
            self._window = pyplot.figure(self._title).figimage(picture, resize=True)
        self._window.set_data(picture)
        pyplot.pause(SECONDS_A_STEP)
        return None

    def close(self) -> None:
        if self._window is not None:
            from matplotlib import pyplot

            pyplot.close(self._window.figure)
            self._window = None
