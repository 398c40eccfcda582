"""How colour views are lit: softly, from above the camera's left shoulder.

A face is multiplied by AMBIENT + DIFFUSE n·l, with the normal on its visible side. No face is so
bright that white is lost on white, nor so dark that its hue is. Multiplying cannot show the
form of a black thing, so a face of one dark colour also gains a grey sheen, by (n·l)².
"""

import numpy as np

AMBIENT, DIFFUSE = 0.64, 0.29
SHEEN, DARK = 72, 96  # the most that black gains, and the brightest channel at which that ends
LIGHT = np.array([-0.25, 0.5, 0.83], np.float32)  # rightward, upward and toward the camera
