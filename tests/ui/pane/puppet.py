"""An agent that a test works by hand: it prints what arrives in the pipe `say`, and logs its input in `heard`."""

import os
import select
import tty

tty.setraw(0)
say, heard = os.open("say", os.O_RDWR), os.open("heard", os.O_WRONLY | os.O_APPEND)
os.write(1, b"ready\r\n")
while True:
    for source in select.select([0, say], [], [])[0]:
        data = os.read(source, 65536)
        while data:
            data = data[os.write(heard if source == 0 else 1, data) :]
