import os
import socket

# Ranks, which inherit this, talk over the loopback interface alone.
os.environ["GLOO_SOCKET_IFNAME"] = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
