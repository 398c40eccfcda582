"""From the bytes of a 3D file to checked triangles."""
