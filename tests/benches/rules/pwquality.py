"""Prints libpwquality's default verdict on each line. The argument is a cracklib dictionary."""

import ctypes
import sys


def main(dictionary: str) -> None:
    library = ctypes.CDLL("libpwquality.so.1")
    library.pwquality_default_settings.restype = ctypes.c_void_p
    settings = ctypes.c_void_p(library.pwquality_default_settings())

    def accepts(password: bytes) -> bool:
        return library.pwquality_check(settings, password, None, None, None) >= 0

    library.pwquality_set_option(settings, f"dictpath={dictionary}".encode())
    # Without its dictionary, the library refuses everything.
    if accepts(b"elephant1") or not accepts(b"tundra-oboe-wax"):
        sys.exit(f"{dictionary} is not a working dictionary")
    for line in sys.stdin.buffer:
        print("accept" if accepts(line.removesuffix(b"\n")) else "refuse")


if __name__ == "__main__":
    main(sys.argv[1])
