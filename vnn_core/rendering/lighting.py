"""How colour views are lit: softly, from above the camera's left shoulder.

A face is multiplied by AMBIENT + DIFFUSE n·l, with the normal on its visible side. No face is so
bright that white is lost on white, nor so dark that its hue is.
"""

import numpy as np

AMBIENT, DIFFUSE = 0.64, 0.29
LIGHT = np.array([-0.25, 0.5, 0.83], np.float32)  # rightward, upward and toward the camera
