"""Passes connections from one port to another, after the package `screening` has looked at each."""

import socket
import sys
import threading

import screening  # type: ignore[import-not-found]


def copy(source: socket.socket, target: socket.socket) -> None:
    try:
        while data := source.recv(65536):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)
    except OSError:
        pass


def relay(client: socket.socket, port: int) -> None:
    with client:
        try:
            engine = socket.create_connection(("127.0.0.1", port))
        except OSError:
            return
        with engine:
            threading.Thread(target=copy, args=(engine, client), daemon=True).start()
            while data := client.recv(65536):
                screening.screen(data)
                engine.sendall(data)


def main() -> None:
    own_port, engine_port = map(int, sys.argv[1:])
    with socket.create_server(("127.0.0.1", own_port)) as listener:
        while True:
            client, _ = listener.accept()
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=relay, args=(client, engine_port), daemon=True).start()


main()
